"""Bad input gets one message from one rank, and status 2, before anything is written."""

import pytest

COMMAND_LINES = [
    ("gem", "unknown workload or suite 'gem'; did you mean 'gemm'?"),
    ("qiuck", "did you mean 'quick'?"),
    ("xyzzy", "choose from gemm, quant_gemm"),
    ("plugh", " more"),
    ("attention seq_len=4", "attention: unknown key 'seq_len'; did you mean 'seq'?"),
    ("quick sise=4", "quick: unknown key 'sise'; did you mean 'size'?"),
    ("gemm m=12x", "m=12x: '12x' is not a number"),
    ("gemm m=0x10", "is not a number"),
    ("gemm m=nan", "is not a number"),
    ("gemm m=1.5", "not a whole number"),
    ("gemm m=", "a value is missing"),
    ("gemm m=4,,8", "a value is missing"),
    ("gemm m=0", "m=0: must be at least 1"),
    ("gemm m=-4", "m=-4: must be at least 1"),
    ("stream size=1GB", "K, M and G are powers of 1024, as in 1G"),
    ("gemm m=1-8", "a range is written like 1..8"),
    ("gemm --nodes 8", "unknown option '--nodes'; choose from"),
    ("stream size=99999999999999999999", "overflows 64 bits"),
    ("stream size=9000000T", "overflows 64 bits"),
    ("gemm m=4G n=4G k=4G", "the size of A overflows 64 bits"),
    ("attention batch=1T heads=1T", "overflows 64 bits"),
    ("ring_attention seq=8000000T scale=weak batch=1T", "overflows 64 bits"),
    ("pipelined_gemm m=1T k=1T", "overflows 64 bits"),
    ("pipelined_gemm chunks=65", "must be at most 64"),
    ("gemm m=8..4", "ends before it starts"),
    ("gemm m=4..8:x1", "does not go up"),
    ("gemm m=4..8:2", "like :x4 or :+128"),
    ("gemm seed=0..8", "needs a step"),
    ("gemm dtype=fp64..fp32", "is not one of fp64, fp32, tf32, fp16, bf16"),
    ("stream dtype=bf16", "is not one of fp64, fp32"),
    ("gemm impl=mine", "'mine' is not one of blas"),
    ("attention heads=6 kv_heads=4", "kv_heads (4) must divide heads (6)"),
    ("gemm m=1..1T:+1", "more than 100,000 cases"),
    ("gemm m=1..100:+1 n=1..100:+1 k=1..11:+1", "110000 cases, more than the limit of 100,000"),
    ("gemm m=4 M=8", "given twice"),
    ("gemm 4096", "expected key=value, not '4096'"),
    ("gemm samples=4", "write --samples=4"),
    ("gemm --sample 4", "unknown option '--sample'; did you mean '--samples'?"),
    ("gemm --samples 0", "--samples: must be a whole number from 1"),
    ("gemm --seconds -1", "--seconds: must be above 0"),
    ("gemm --seconds inf", "is not a number"),
    ("gemm --timing isolate", "did you mean 'isolated'?"),
    ("gemm --format xml", "unknown format 'xml'"),
    ("gemm -o a.h5 -o b.h5", "--output is given twice"),
    ("gemm --force=yes", "takes no value"),
    ("gemm --label", "--label needs a value"),
    ("missing.yaml", "cannot read missing.yaml: No such file or directory"),
    ("", "run needs a workload or a suite"),
]

SUITES = [
    ("cases:\n  - workload: gemm\n   m: 4\n", ":3: broken YAML"),
    ("cases:\n  - workload: gemm\n    m: [4\n", "broken YAML"),
    ("cases:\n  - workload: gem\n", ":2: unknown workload 'gem'; did you mean 'gemm'?"),
    ("cases:\n  - workload: gemm\n    dtyp: fp32\n", ":3: gemm: unknown key 'dtyp'; did you"),
    ("cases:\n  - workload: gemm\n    m: 0\n", ":3: m=0: must be at least 1"),
    ("cases:\n  - workload: gemm\n    m: []\n", ":3: m=: a value is missing"),
    ("cases:\n  - workload: gemm\n    m: {a: 1}\n", ":3: a parameter must be a single value"),
    ("cases:\n  - workload: gemm\n    cuda: {n: -1}\n", ":3: n=-1"),
    ("cases:\n  - workload: gemm\n    seconds: soon\n", ":3: seconds: 'soon' is not a number"),
    ("cases:\n  - workload: gemm\n    backend: cuda\n", "no case for the cpu back end"),
    ("cases:\n  - m: 4\n", ":2: a case needs a 'workload'"),
    ("cases:\n  - gemm\n", ":2: a case must be a mapping"),
    ("case: []\n", ":1: unknown key 'case'; did you mean 'cases'?"),
    ("cases: []\n---\ncases: []\n", ":2: the file holds a second YAML document"),
    ("# nothing\n", ":1: the file is empty"),
]


def check_refused(clustermark, outcome, message, keeps=()):
    messages = [line for line in outcome.err.splitlines() if line.startswith("clustermark:")]
    assert len(messages) == 1 and message in messages[0], outcome.err
    assert (outcome.status, outcome.out) == (2, "")
    assert sorted(path.name for path in clustermark.folder.iterdir()) == sorted(keeps)


@pytest.mark.parametrize(("line", "message"), COMMAND_LINES, ids=[c[0] for c in COMMAND_LINES])
def test_command_line(clustermark, line, message):
    outcome = clustermark("run", "--dry-run", "--backend", "cpu", *line.split())
    check_refused(clustermark, outcome, message)


@pytest.mark.parametrize(("text", "message"), SUITES, ids=[s[1] for s in SUITES])
def test_suite(clustermark, text, message):
    (clustermark.folder / "my.yaml").write_bytes(text.encode("latin-1"))
    outcome = clustermark("run", "my.yaml", "--dry-run", "--backend", "cpu")
    check_refused(clustermark, outcome, message, ["my.yaml"])
    assert "my.yaml" in outcome.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run gem", "did you mean 'gemm'?"),
        ("run gemm --ranks 4", "--ranks is for --dry-run"),
        ("run gemm m=4,0", "must be at least 1"),
        ("run attention heads=4,6 kv_heads=4", "must divide"),
        ("run broken.yaml", "broken.yaml:2: broken YAML"),
        ("run gemm --peaks broken.yaml", "broken.yaml:2: broken YAML"),
        ("run gemm -o missing/out.h5", "cannot write missing/out.h5: No such file or directory"),
        ("run gemm -o broken.yaml", "broken.yaml exists"),
        ("run gemm --force -o .", "it is a folder"),
        ("run gemm m=0 --dry-run", "must be at least 1"),
        ("rnu gemm", "unknown verb 'rnu'; did you mean 'run'?"),
    ],
)
def test_one_rank_speaks_for_all(clustermark, line, message):
    broken = clustermark.folder / "broken.yaml"
    broken.write_text("cases:\n - ]\n")
    outcome = clustermark(*line.split(), "--backend", "cpu", ranks=3)
    check_refused(clustermark, outcome, message, ["broken.yaml"])
    assert broken.read_text() == "cases:\n - ]\n"


@pytest.mark.parametrize(
    ("option", "settings", "message"),
    [
        ("cuda", {}, "--backend cuda, but no GPU can be used"),
        ("auto", {"SLURM_JOB_GPUS": "0,1"}, "the job has GPUs (SLURM_JOB_GPUS is set), but none"),
    ],
)
def test_no_silent_fallback_to_the_cpu(clustermark, option, settings, message):
    hidden = {"CUDA_VISIBLE_DEVICES": "", **settings}
    outcome = clustermark("run", "gemm", "--backend", option, ranks=2, env=hidden)
    check_refused(clustermark, outcome, message)


@pytest.mark.leaks
def test_what_does_not_fit_or_cannot_run_is_skipped_and_the_run_goes_on(clustermark):
    suite = clustermark.suite(
        {"workload": "stream", "op": "copy", "size": "100T"},
        {"workload": "gemm", "dtype": "bf16"},
        {"workload": "attention", "head_dim": 96},
        {"workload": "pipelined_gemm", "m": 3},
        {"workload": "ring_attention", "seq": 3},
        {"workload": "all_reduce", "size": "16T"},
        {"workload": "stream", "op": "copy", "size": "1K", "cache": "hot"},
    )
    outcome = clustermark.run(suite, ranks=2)
    reasons = [
        "does not fit in memory: a rank needs 200 TiB",
        "CBLAS has no bf16",
        "head_dim is 96",
    ]
    reasons += ["too few rows", "each of 2 ranks needs 2 positions", "needs 32.0 TiB"]
    for row, reason in zip(outcome.rows, reasons):
        assert row["status"] == "skipped" and reason in row["reason"], row
    assert (outcome.rows[-1]["status"], outcome.status) == ("ok", 0)
