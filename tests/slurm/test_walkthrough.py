"""A site engineer's whole job, by the manual: on eight nodes, installed, and without root."""

import csv
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from logs import Run
from newcomer import PATH, Newcomer
from pages import Page

# The nodes share a busy machine, so only the planted faults may count against one.
CONTRACT = """\
floors:
  - {workload: gemm, min: 1 FLOP/s, source: clause 4.2}
tolerance: {gpu: 99.9%, link: 99.99%, collective: 99.99%}
"""
TINY = "--backend cpu m=32 n=32 k=32 size=4K window=1 cache=hot --samples=6 --warmup=1"
ON_ALL = "on 8 nodes with 8 devices"
ALL_NODES = "--expect 'node[1-8]'"


def words(text):
    return " ".join(text.split())


@pytest.fixture(scope="module")
def user(eight_nodes, lasting_clustermark):
    """Has a copy from a clone in ~/cloned, and on PATH one from the tarball that the clone made."""
    if not shutil.which("git") or not (lasting_clustermark.source / ".git").exists():
        pytest.skip("there is no repository to clone")
    with tempfile.TemporaryDirectory() as home:
        user = Newcomer(eight_nodes, Path(home))
        user.clone(lasting_clustermark.source)
        user.install("clone", "cloned")
        user.types("""
            make -C clone/build dist GZIP_ENV=-1
            tar -xf clone/build/clustermark-*.tar.gz; rm -rf clone
        """)
        user.install("clustermark-*/", "clustermark")
        user.types("rm -rf clustermark-*")
        yield user


@pytest.fixture
def cloner(user, monkeypatch):
    """The same user, with the other copy."""
    monkeypatch.setitem(user.env, "PATH", f"{user.home}/cloned/bin:{PATH}")
    return user


@pytest.fixture(scope="module")
def check(user):
    """Submits the batch script, fitted to these nodes. Gives the file and the verdict."""
    user.write("contract.yaml", CONTRACT)
    user.write("bad_blas.c", (Path(__file__).parent / "bad_blas.c").read_text())
    user.types("""
        cc -shared -fPIC bad_blas.c -o bad_blas.so
        sed -e /gpus-per-node/d -e s/ntasks-per-node=8/ntasks-per-node=1/ \\
            clustermark/share/clustermark/jobs/check.sbatch >check.sbatch
    """)

    def submit(folder, sbatch, options, status):
        line = f"LD_PRELOAD=~/bad_blas.so {sbatch} --parsable ~/check.sbatch {TINY} {options}"
        job = user.types(f"mkdir -p {folder}; cd {folder}; {line}").stdout.strip()
        user.cluster.wait_for_jobs()
        path = user.home / folder / f"check-{job}.h5"
        log = path.with_suffix(".log").read_text()
        assert f" ExitCode={status}:0" in user.types(f"scontrol show job {job}").stdout, log
        assert path.with_suffix(".html").exists() and path.with_suffix(".xml").exists(), log
        name = path.relative_to(user.home)
        verdict = user.reads(f"clustermark show {name}").split(f"The verdict in {name}\n")[1]
        assert verdict in log
        return str(name), verdict

    return submit


def test_the_user_has_no_privileges_and_no_source(user):
    seen = user.types("id -u; srun id -u; grep CapEff /proc/self/status; type -P clustermark")
    here, on_a_node, _, capabilities, program = seen.stdout.split()
    assert here == on_a_node != "0" and int(capabilities, 16) == 0
    assert program == f"{user.home}/clustermark/bin/clustermark"
    assert not list(user.home.rglob("configure.ac"))
    assert "all_reduce" in user.reads("clustermark list")


def test_the_two_copies_have_the_same_files(user):
    cloned, unpacked = (
        {path.relative_to(top) for path in top.rglob("*") if "__pycache__" not in path.parts}
        for top in (user.home / "cloned", user.home / "clustermark")
    )
    assert len(cloned) > 100 and cloned == unpacked


def test_checking_the_launch(user):
    forgotten = user.types("srun --nodes=8 clustermark doctor", 2).stderr
    assert "srun started 8 tasks" in forgotten and "--mpi=pmix" in forgotten
    found = user.reads("""
        salloc --nodes=8 --ntasks-per-node=1 --exclusive \\
            srun --mpi=pmix --cpu-bind=none clustermark doctor --size=64K
    """)
    assert "8 on 8 nodes, from srun; the cpu back end" in found
    assert re.findall(r"^  \d +node(\d) ", found, re.M) == list("12345678")
    assert "arrived intact" in words(found) and found.endswith("can go ahead: 0 problems.\n")


def test_accepting_a_cluster_with_one_bad_node(user, check):
    contract = "--criteria ~/contract.yaml"
    plan = user.reads(f"clustermark check --dry-run --nodes 8 {contract} {ALL_NODES}")
    assert plan.startswith("8 ranks") and "pair_scan" in plan

    first, verdict = check("new", "BAD_NODE=node5 sbatch -N8", f"{contract} {ALL_NODES}", 1)
    assert "node5 gave a wrong result in gemm" in words(verdict)
    assert verdict.endswith(f"FAIL: 1 fault and 0 untested, {ON_ALL}\n--exclude=node5\n")

    second, _ = check("new", "sbatch -N4 --nodelist='node[5,1-3]'", contract, 0)
    signed = user.reads(f"clustermark check --from new/check-*.h5 {contract} {ALL_NODES}")
    assert signed.endswith(f"PASS: 0 faults and 0 untested, {ON_ALL}\n")
    both = user.reads("clustermark show new")
    assert re.findall("^==> (.*) <==$", both, re.M) == sorted([first, second])


def test_keeping_a_baseline_and_finding_a_regression(user, check):
    options = f"--criteria ~/contract.yaml {ALL_NODES} --label baseline"
    kept, verdict = check("baseline", "sbatch -N8", options, 0)
    assert verdict.endswith(f"PASS: 0 faults and 0 untested, {ON_ALL}\n")

    user.write("upgraded.yaml", f"{CONTRACT}baseline: {kept}\n")
    options = f"--criteria ~/upgraded.yaml {ALL_NODES} --label upgraded"
    _, verdict = check("upgraded", "OMP_DYNAMIC=true sbatch -N8", options, 1)
    assert re.search(r"^cluster .*\n.*gemm", verdict, re.M) and "baseline" in verdict, verdict
    found = user.reads("clustermark compare baseline upgraded --strict", 1)
    assert found.startswith("REGRESSION") and re.search(r"\nSlower\n.*\n +x\d{3,} .* gemm", found)
    assert re.search(r"\nWhat else changed\n.*\n +OMP_DYNAMIC .* true\n", found), found


def test_a_scaling_study_and_its_figures(cloner):
    study = "clustermark submit all_reduce size=1K,4K cache=hot --samples 6 --backend cpu"
    short = cloner.types(f"{study} --nodes 1..6 -o plan --dry-run")
    assert "--nodes doubles as far as 4; add ,6" in short.stderr
    study += " --nodes 1..8 -o study"
    plan = cloner.reads(study)
    assert "left out: a collective needs at least 2 ranks" in plan and "node-hours: about" in plan
    assert re.findall(r"submitted n(\d)x1-r1 as job", plan) == list("248")
    cloner.cluster.wait_for_jobs()
    states = [row["state"] for row in Page(cloner.home / "study/report.html").rows["points"]]
    assert states == ["left out", "complete", "complete", "complete"]
    assert cloner.reads(study).endswith("nothing is missing\n")

    assert "against 2 nodes" in words(cloner.reads("clustermark scaling study --export figures"))
    figure = cloner.home / "figures/all_reduce-efficiency.pdf"
    assert figure.read_bytes().startswith(b"%PDF")
    with figure.with_suffix(".csv").open() as points:
        timed = [row for row in csv.DictReader(points) if row["efficiency"]]
    assert sorted(row["nodes"] for row in timed) == list("224488")


def test_bringing_in_old_logs(user):
    hosts = tuple(f"node{number}" for number in range(1, 9))
    user.write("old.log", Run(hosts=hosts, year=2022).text())
    said = user.types("clustermark import old.log --workload all_reduce -o old.h5").stderr
    assert "1 test in 1 log: 6 ok" in said
    table = user.reads("clustermark show old.h5")
    assert table.startswith("8 ranks on 8 nodes, node[1-8]") and "imported from old.log" in table
    assert re.findall(r"^  false +(\w+) .*B/s$", table, re.M) == ["1M", "4M", "16M"]


def test_sizing_a_llama_run(user):
    """This build has no CUDA, so the ranks are CPUs, and hold the model in fp32."""
    sizing = "clustermark run train_step model=llama3.1-8b --dry-run --memory 80G"
    assert "skipped: does not fit in the 72.0 GiB" in user.reads(sizing)
    table = user.reads(f"{sizing} layout=all --ranks 8")
    needs = [float(size) for size in re.findall(r" 8\.03 G .* ([\d.]+) GiB$", table, re.M)]
    # Weights, gradients and two moments, in eighths, are 15 GiB.
    assert table.startswith("8 ranks") and len(needs) > 5 and 15 <= min(needs) < max(needs) <= 72


def test_judging_a_kernel(cloner):
    table = cloner.reads("""
        clustermark judge --template gemm | grep -v CLUSTERMARK_TUNE >mine.c
        sed 's/sum += /sum -= /' mine.c >slip.c
        srun --mpi=pmix --nodes=2 clustermark judge mine.c slip.c m=64 n=64 k=64 --samples 6
    """)
    assert re.search(r"^  1 +mine\.c +[\d.]+x ", table, re.M), table
    assert re.search(r"^  slip\.c +WRONG +smoke ", table, re.M) and "1 ok, 1 wrong" in table
