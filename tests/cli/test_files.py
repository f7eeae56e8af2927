"""Files as people save them, the limits on input, and the locale: what docs/files.md promises."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest
from verdicts import gemms, stored

TINY = ("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples=1", "--warmup=0")
PLAN = ("--dry-run", "--backend=cpu", "--format=json")
NBSP, THIN, NO_WIDTH = "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}", "\N{ZERO WIDTH SPACE}"
OPEN, CLOSE = "\N{LEFT DOUBLE QUOTATION MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}"
GEMM = gemms(2).but(params={"dtype": "bf16", "m": 8192, "fast_accum": False})

CLEAN = {
    "suite": """\
seconds: 0.5
cases:
  - workload: gemm
    m: [1024, 2000]
    gap: 0.25
    cpu: {dtype: "fp64"}
  # and a collective
  - workload: all_reduce
    size: 1073741824
    in_place: true
    timing: "isolated"
""",
    "criteria": """\
model_ranges: false
floors:
  - workload: gemm
    device: "*h100*"
    params: {dtype: bf16, m: 8192, fast_accum: false}
    min: 800 TFLOP/s
""",
    "profile": """\
account: "physics"
gpus_per_node: 4
cpus_per_task: 10
modules: gcc/13 cuda
launcher: srun --mpi=pmi2
env: {NOTE: "a b"}
""",
    "peaks": """\
devices:
  - name: "*"
    tflops: {fp32: 0.5}
    memory_gb_per_s: 1000
    source: "made up"
""",
    "model": """\
{
  "model_type": "llama",
  "hidden_size": 64,
  "intermediate_size": 1000,
  "num_attention_heads": 4,
  "num_key_value_heads": 2,
  "num_hidden_layers": 2,
  "tie_word_embeddings": true,
  "vocab_size": 44
}
""",
    "matrix": "0 1600\n3200 0\n",
    "topology": f"SwitchName=top Switches=leaf\nSwitchName=leaf Nodes={socket.gethostname()}\n",
}
# What a user might write in the place of a part of the clean text.
SPELLINGS = {
    "suite": {
        "0.5": "'5e-1 '",
        "[1024, 2000]": "[1 k, 2e3]",
        "0.25": ".25",
        "1073741824": f'"1{THIN}GiB"',
        "true": "yes",
    },
    "criteria": {"ranges: false": "ranges: 0", "8192": "8 KiB", "m: false": "m: off"},
    "profile": {"gpus_per_node: 4": "gpus-per-node: '4 '", "10": "1e1", "srun": "SRUN"},
    "peaks": {"1000": "1e3", "0.5": "' .5 '"},
    "model": {"1000": "1e3", ": 64,": ': 64.0, "hidden_size": 64,'},
}
# All that is not a name or key, whose letter case therefore counts.
TEXT = r'"physics"|gcc/13 cuda|--mpi=pmi2|"a b"|"made up"|\b(top|leaf)\b|(?<=Nodes=).*'


def in_capitals(text):
    return re.sub(f"({TEXT})|.", lambda found: found[1] or found[0].upper(), text)


def as_pasted(text):
    text = re.sub(r'"[^"]*"| ', lambda found: found[0] if found[0] != " " else NBSP, text)
    return NO_WIDTH + re.sub(r'"([^"]*)"', rf"{OPEN}\1{CLOSE}", text)


def with_blanks(text):
    return "\t\n" + text.replace("\n", " \t\n\t\n").replace(": ", ":\t").replace("  #", "\t#")


def respelt(text, kind):
    for plain, other in SPELLINGS.get(kind, {}).items():
        assert plain in text
        text = text.replace(plain, other)
    return text


def savings(kind):
    """Several changes at once, since some kinds cost a launch."""
    text = CLEAN[kind]
    yield "Notepad", respelt(text, kind).replace("\n", "\r\n").encode("utf-8-sig")
    yield "PowerShell", in_capitals(text).replace("\n", "\r\n").encode("utf-16")
    yield "a web page", ("\ufeff" + as_pasted(text).replace("\n", "\r")).encode("utf-16-be")
    yield "tabs", with_blanks(text).encode()


@pytest.fixture
def read(clustermark):
    """Has the program read the file `f` as one of a kind."""
    for name in ("sinfo", "scontrol", "squeue", "sbatch"):
        stand_in = clustermark.folder / "bin" / name
        stand_in.parent.mkdir(exist_ok=True)
        stand_in.write_text("#!/bin/sh\nexit 1\n")
        stand_in.chmod(0o755)
    clustermark.env["PATH"] = f"{stand_in.parent}:{clustermark.env['PATH']}"
    stored(clustermark, [GEMM], 1, 2, "old.h5")
    study = ("submit", *TINY, "--nodes=2", "--dry-run", "-o", "study")
    lines = {
        "suite": ("run", "f", *PLAN),
        "criteria": ("check", "--from", "old.h5", "--criteria=./f", "--format=json"),
        "profile": (*study, "--profile=f"),
        "matrix": ("run", "all_to_allv", "matrix=f", "--ranks=2", *PLAN),
        "model": ("run", "attention", "model=./f", *PLAN),
        "table": (*study, "--backend=cpu", "--peaks=f"),  # of peaks, which this only checks
    }

    runs = {
        "peaks": (*TINY, "--peaks=f"),
        "topology": (*TINY, "--topology=f"),
    }

    def outcome(kind, data=None):
        if data is not None:
            (clustermark.folder / "f").write_bytes(data if type(data) is bytes else data.encode())
        return clustermark(*lines[kind]) if kind in lines else clustermark.run(*runs[kind])

    return outcome


def meaning(kind, outcome, folder):
    assert outcome.status == (kind == "criteria"), outcome.err  # A floor is missed.
    if kind == "profile":
        return (folder / "study/n2x4-r1.sbatch").read_text()
    if kind == "criteria":
        return [(found["reference"], found["basis"]) for found in outcome.rows["findings"]]
    if outcome.path:
        with outcome.file() as results:
            launch, key = results["launches/0"], results["cases/000000"].attrs["key"]
            return key, launch.attrs["peaks"], launch["ranks"]["switch"][0]
    return outcome.out


@pytest.mark.parametrize(
    ("kind", "sign"),
    [
        ("suite", '"size": 1073741824'),
        ("criteria", "800000000000000"),
        ("profile", "export NOTE='a b'"),
        ("peaks", "made up"),
        ("model", '"tied": true'),
        ("matrix", "3200"),
        ("topology", "top.leaf"),
    ],
)
def test_however_it_is_saved_a_file_means_the_same(clustermark, read, kind, sign):
    clean = meaning(kind, read(kind, CLEAN[kind]), clustermark.folder)
    assert sign in str(clean)
    for name, data in savings(kind):
        assert meaning(kind, read(kind, data), clustermark.folder) == clean, name


def test_the_command_line_agrees_with_a_suite(clustermark, read):
    _, _, in_suite = read("suite", CLEAN["suite"]).rows
    typed = ("ALL_REDUCE", f"Size ={OPEN}1{NBSP}gib{CLOSE}\r", "IN_PLACE= On", "--timing=ISOLATED")
    (row,) = clustermark("run", *typed, *PLAN).rows
    assert {**row, "case": 2} == in_suite


def test_a_pasted_host_list_names_the_same_hosts(clustermark, read):
    pasted = f"\ufeff{OPEN}node0001,{NBSP}node[0002-0003]\r\nnode0004{CLOSE}\r\n"
    verdict = clustermark("check", "--from", "old.h5", "--expect", pasted, "--format=json").rows
    assert [found["hosts"] for found in verdict["findings"]] == [[f"node000{i}" for i in (2, 3, 4)]]


def test_text_in_straight_quotes_stays_as_it_is(clustermark, read):
    note = f"{OPEN}a{NBSP}b{CLOSE}"
    script = meaning(
        "profile", read("profile", CLEAN["profile"].replace("a b", note)), clustermark.folder
    )
    assert f"export NOTE='{note}'" in script


CASE = "cases:\n  - workload: gemm\n    {}\n".format
FLOOR = "floors:\n  - workload: gemm\n    {}\n".format
DEVICE = "devices:\n  - name: x\n    source: y\n    {}\n".format
MODEL = CLEAN["model"].replace("{", "{{\n {},").replace("\n}", "\n}}").format
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30))
REFUSED = [
    ("suite", CASE("m: 1GB"), "f:3: m=1GB: '1GB' is ambiguous"),
    ("suite", CASE("m: 4,096"), "f:3: m=4,096: a comma separates values"),
    ("suite", CASE("gap: [0,05]"), "f:3: gap=0,05: a comma separates values"),
    ("suite", CASE("seconds: 1,5"), "f:3: seconds: '1,5' is ambiguous"),
    ("suite", CASE("cpu: {m: 16,384}"), "f:3: '16,384' is cut at its comma"),
    ("suite", CASE("m: 4\n    M: 8"), "f:4: 'M' is given twice"),
    ("suite", CASE("m: 4\n\tn: 8"), "f:4: broken YAML: a tab indents this line"),
    ("suite", CASE('m: "4\\0096"'), "f:3: the text has a NUL"),
    ("suite", CASE("\uff4d: 4"), "f:3: gemm: unknown key '\uff4d' (it has the character U+FF4D)"),
    ("suite", CASE("# caf\xe9 noir").encode("latin-1"), "f:3: this is not UTF-8 text"),
    ("suite", CASE("").encode("utf-16-le"), "f is not UTF-8 text"),
    ("suite", CASE("").encode("utf-16")[:-1], "f is not UTF-8 text"),
    ("suite", f"```yaml\n{CASE('')}```\n", "f:1: broken YAML: remove the ```"),
    ("criteria", FLOOR("min: 400 gb/s"), "letter case tells bytes (GB/s) from bits"),
    ("criteria", FLOOR("min: 1,500 GB/s"), "not '1,500 GB/s'; write a number with a decimal point"),
    ("criteria", FLOOR("params: {size: 1GB}"), "f:3: size: '1GB' is ambiguous"),
    ("criteria", FLOOR("params:\n      m: 8,192"), "f:4: m: '8,192' is ambiguous"),
    ("profile", "env: {GPUS: 0,1}", "f:1: '0,1' is cut at its comma"),
    ("table", DEVICE("tflops: {bf16: 989,5}"), "f:4: '989,5' is cut at its comma"),
    ("table", DEVICE("memory_gb_per_s: 3,350"), "f:4: memory_gb_per_s: '3,350' is ambiguous"),
    ("model", MODEL('"num_hidden_layers": 1'), "f: line 8: 'num_hidden_layers' is given twice"),
    ("model", MODEL('"rope_theta": 1,5'), "f: line 2 is not JSON"),
    ("matrix", "0 1\r\n1,5 0\r\n", "f:2: '1,5' is not a number of bytes"),
    # The limits.
    ("suite", "#" * (1 << 20) + "\n", "f is larger than 1 MiB"),
    ("suite", "cases: " + "[" * 100000, "f:1: nested too deeply: more than 32 levels"),
    ("suite", BOMB, "f is larger than 2 MiB or deeper than 32 levels, with its aliases"),
    ("suite", "cases: &a [*a]", "f is larger than 2 MiB or deeper than 32 levels"),
    ("suite", f"a: {[f'&a{i} x' for i in range(1001)]}".replace("'", ""), "than 1000 anchors"),
    ("suite", json.dumps(dict.fromkeys(range(257))), "f:1: a mapping has more than 256 keys"),
    ("suite", CASE("m: &a 1..999:+1\n    n: *a"), "f:2: the sweep has 998001 cases, more than"),
    ("profile", json.dumps({"modules": ["a"] * 257}), "the list has more than 256 items"),
    ("model", "[" * 100000, "maximum parsing depth"),
    ("topology", "\nInclude f", "f:2: the includes form a loop, or go over 8 deep"),
    ("topology", "SwitchName=s Nodes=n[0-9999]x[0-9999]", "more than 1048576 names"),
]


def test_what_is_ambiguous_or_too_large_is_refused_with_its_place(read):
    for kind, data, message in REFUSED:
        outcome = read(kind, data)
        assert outcome.status == 2 and message in outcome.err, (message, outcome.err)


def test_what_is_no_file_is_refused(clustermark, read):
    path = clustermark.folder / "f"
    path.symlink_to("/dev/zero")
    for kind in ("suite", "criteria", "profile", "table", "model"):
        assert "f is larger than 1 MiB" in read(kind).err
    path.unlink()
    path.touch()
    half_the_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 2
    os.truncate(path, half_the_memory + (1 << 30))
    assert "f is larger than 256 MiB" in read("matrix").err
    imported = clustermark("import", "f", "-o", "new.h5")
    assert f"f is larger than {half_the_memory >> 20} MiB" in imported.err
    path.unlink()
    path.mkdir()
    assert "cannot read f: Is a directory" in read("suite").err


def test_a_suite_may_come_through_a_pipe(clustermark, read):
    clean = read("suite", CLEAN["suite"]).out
    piped = ("bash", "-c", 'exec "$@" <(cat f)', "-")
    assert clustermark("run", *PLAN, prefix=piped).out == clean

    os.mkfifo(pipe := clustermark.folder / "pipe")
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = clustermark.command("run", pipe, *PLAN)
    with subprocess.Popen(command, env=clustermark.env, **how) as waiting:
        assert f"waiting for something to write to {pipe}" in waiting.stderr.readline()
        pipe.write_text(CLEAN["suite"])
        assert waiting.stdout.read() == clean


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """The environment of a locale in Latin-1 with a decimal comma. localedef fills in the rest."""
    folder = tmp_path_factory.mktemp("locale")
    letters = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(256))
    (folder / "map").write_text(f"<code_set_name> ISO-8859-1\nCHARMAP\n{letters}END CHARMAP\n")
    numbers = 'decimal_point ","\nthousands_sep "."\ngrouping 3\n'
    (folder / "source").write_text(f"LC_NUMERIC\n{numbers}END LC_NUMERIC\n")
    build = ["localedef", "-c", "-f", "./map", "-i", "./source", "./xx_XX"]
    subprocess.run(build, cwd=folder, capture_output=True)
    settings = {"LOCPATH": str(folder), "LC_ALL": "xx_XX"}
    shown = subprocess.run(
        ["locale", "charmap", "decimal_point"], env=settings, capture_output=True
    )
    assert shown.stdout.split() == [b"ISO-8859-1", b","], shown.stderr
    return settings


TAKES_THE_LOCALE = """
#include <locale.h>
#include <stdlib.h>
__attribute__((constructor)) static void take_the_locale(void)
{
    if (!setlocale(LC_ALL, ""))
        abort();
}
"""


def test_a_plugin_that_takes_the_locale_changes_no_number(clustermark, foreign):
    template = (clustermark.source / "templates/gemm.c").read_text()
    (clustermark.folder / "mine.c").write_text(template + TAKES_THE_LOCALE)
    (clustermark.folder / "f").write_text(CLEAN["peaks"])
    line = ("run", *TINY, "impl=mine.c", "gap=0.001", "--peaks=f", "--backend=cpu", "-o", "a.h5")
    ran = clustermark(*line, env=foreign, path=clustermark.folder / "a.h5")
    assert ran.status == 0 and not re.search(r"\d,\d", ran.out), ran.out + ran.err
    (row,) = clustermark("show", "a.h5", "--format=json", env=foreign).rows
    assert row["params"]["gap"] == 0.001 and row["peak_fraction"] > 0
    with ran.file() as results:
        assert " gap=0.001 " in results["cases/000000"].attrs["key"]


def test_no_output_depends_on_the_locale(clustermark, read, foreign):
    label = "Z\xfcrich \N{CHECK MARK}"
    stored(clustermark, [GEMM], 1, 2, "new.h5", launch={"label": label})
    (clustermark.folder / "bin/sinfo").write_text("#!/bin/sh\necho 'all* gpu:h100:4(S:0,1)'\n")
    study = ("submit", *TINY, "--label", label, "--nodes=2", "--dry-run", "-o", "study")

    def outputs(locale):
        package = {**locale, "PYTHONPATH": str(clustermark.source / "analysis")}
        compare = ("-B", "-m", "clustermark", "compare", "old.h5", "new.h5")
        outcomes = [
            clustermark("show", "new.h5", "--format=csv", env=locale),
            clustermark(*compare, program=sys.executable, env=package),
            clustermark(*study, env=locale),
        ]
        assert [it.status for it in outcomes] == [0] * 3, outcomes
        script = (clustermark.folder / "study/n2x4-r1.sbatch").read_bytes().decode()
        return outcomes[0].out, outcomes[1].out, script

    plain = outputs({"LC_ALL": "C.UTF-8"})
    assert all(label in text for text in plain)
    assert outputs(foreign) == plain
