"""What `submit` plans and writes, with mocks of Slurm. tests/slurm has the real one."""

import json
import re
import signal
import subprocess
import time

import pytest
from builds import with_cuda
from cases import FAULTY, seed_of

GEMM = ("gemm", "m=8", "n=8", "k=8", "dtype=fp32")
GPUS = ("--", "--gpus-per-node=4")
TOOLS = ("sbatch", "squeue", "sinfo", "scontrol", "srun", "mpirun", "module")


class Site:
    """A login node. Each mock records its arguments."""

    def __init__(self, clustermark):
        self.clustermark = clustermark
        self.folder = clustermark.folder
        self.study = self.folder / "study"
        (self.folder / "bin").mkdir()
        clustermark.env["PATH"] = f"{self.folder / 'bin'}:{clustermark.env['PATH']}"
        for name in TOOLS:
            self.tool(name)
        self.tool("sbatch", f'wc -l <"{self.folder}/sbatch.calls"')

    def tool(self, name, body=""):
        path = self.folder / "bin" / name
        record = f'{{ printf "%s\\0" "$@" | tr "\\n" "\\1"; echo; }} >>"{self.folder}/{name}.calls"'
        path.write_text(f"#!/bin/bash\n{record}\n{body}\n")
        path.chmod(0o755)

    def calls(self, name):
        path = self.folder / f"{name}.calls"
        lines = path.read_bytes().decode().split("\n")[:-1] if path.exists() else []
        return [line.replace("\1", "\n").split("\0")[:-1] for line in lines]

    def profile(self, text):
        (self.folder / "site.yaml").write_text(text if isinstance(text, str) else json.dumps(text))
        return ("--profile", "site.yaml")

    def submit(self, *arguments, status=0, **how):
        done = self.clustermark("submit", "-o", self.study, *arguments, **how)
        assert done.status == status, done.out + done.err
        return done

    def directives(self, name):
        lines = re.findall(r"^#SBATCH --(.*)", (self.study / f"{name}.sbatch").read_text(), re.M)
        return dict(line.partition("=")[::2] for line in lines)

    def start(self, name, **env):
        return subprocess.Popen(
            ["bash", self.study / f"{name}.sbatch"],
            cwd="/",
            env={**self.clustermark.env, "SLURM_JOB_ID": "7", **env},
            stdout=subprocess.DEVNULL,
        )


@pytest.fixture
def site(clustermark):
    return Site(clustermark)


def minutes(directives):
    hours, rest, _ = directives["time"].split(":")
    return 60 * int(hours) + int(rest)


def test_a_dry_run_writes_a_script_for_each_point_and_repeat(site):
    points = ("--nodes", "1..64:x8,8", "--gpus", "2,4", "--repeats", 2)
    done = site.submit("quick", *points, "--dry-run", *GPUS)
    names = [f"n{shape}-r{r}" for shape in ("1x2", "1x4", "8x4", "64x4") for r in (1, 2)]
    assert re.findall(r"^  (n\d\S+)", done.out, re.M) == names
    assert {path.stem for path in site.study.glob("*.sbatch")} == {*names, "report"}
    assert "on the cuda back end" in done.out and not any(map(site.calls, TOOLS))
    asked = site.directives("n64x4-r2")
    assert (asked["nodes"], asked["ntasks-per-node"], asked["gpus-per-node"]) == ("64", "4", "4")
    assert "exclusive" in asked and site.directives("n1x2-r1")["ntasks-per-node"] == "2"
    assert not {"gpus-per-node", "gres", "exclusive"} & set(site.directives("report"))
    assert max(map(len, done.out.replace(str(site.study), "study").splitlines())) <= 100


def test_the_larger_points_wait_for_the_smallest_and_the_report_for_all(site):
    site.tool("sbatch", '[ "$1" = --test-only ] || echo "$(grep -ac parsable sbatch.calls);big"')
    site.submit(*GEMM, "--backend=cpu", "--nodes", "4,1", "--repeats", 2)
    calls = [call[1:-1] for call in site.calls("sbatch") if call[0] == "--parsable"]
    cancel = "--kill-on-invalid-dep=yes"
    assert calls == [
        [],
        *[["--dependency=afterok:1", cancel]] * 3,
        ["--dependency=afterany:1:2:3:4", cancel],
    ]


def test_a_point_with_no_case_is_left_out_and_does_not_hold_the_others(site):
    done = site.submit("all_reduce", "group=rail", "--backend=cpu", "--nodes", "1,2,4")
    assert "left out: group=rail needs 2 nodes" in done.out
    assert re.search(r"n4x1-r1 as job \d+, held until n2x1-r1", done.out)
    assert not (site.study / "n1x1-r1.sbatch").exists()


@pytest.mark.parametrize(
    ("short", "long", "extra_s"),
    [
        (("gemm", "m=8", "--seconds=1"), ("gemm", "m=8", "--seconds=601"), 600),
        (("gemm", "m=8", "--seconds=60"), ("gemm", "m=8..72:+8", "--seconds=60"), 480),
        (("gemm", "m=8", "--samples=1"), ("gemm", "m=8", "--samples=600000"), 600),
        (("gemm", "m=8"), ("gemm", "m=8", "gap=30"), 600),
        (("all_reduce", "size=8", "--samples=100"), ("all_reduce", "size=4G", "--samples=100"), 60),
        (("pair_scan", "size=8", "rounds=1"), ("pair_scan", "size=8", "rounds=60"), 177),
        (("pipelined_gemm", "m=64K"), ("pipelined_gemm", "m=64K", "scale=weak"), 60),
    ],
)
def test_the_time_limit_follows_the_plan(site, short, long, extra_s):
    limits = []
    for plan in (short, long):
        site.study = site.folder / f"study-{len(limits)}"
        site.submit(*plan, "--backend=cpu", "--nodes", 64, "--dry-run")
        limits.append(minutes(site.directives("n64x1-r1")))
    assert 60 * (limits[1] - limits[0]) >= extra_s and limits[0] >= 3


@with_cuda
def test_the_estimate_is_for_a_usual_gpu_and_the_limit_for_a_slow_one(site):
    # 1,000 products of 70 TFLOP take an H100 some 2 minutes, and a GPU of 80 TFLOP/s 15.
    study = ("gemm", "m=32K", "n=32K", "k=32K", "--samples=1000", "--nodes", 4, "--dry-run")
    row = re.search(r"n4x4-r1 .*", site.submit(*study, *GPUS).out)[0].split()
    estimate, limit = (int(text.split(":")[1]) for text in (row[3], row[5]))
    assert 2 <= estimate <= 4 and 30 <= limit <= 36
    assert float(row[4]) == pytest.approx(4 * (estimate + 0.5) / 60, abs=0.04)


def test_the_node_hours_count_requeues_and_the_report_and_are_kept_to(site):
    study = (*GEMM, "--nodes", "1,4", "--repeats", 2, *site.profile({"requeues": 2}))
    rest = ("--backend=cpu", "--", "--time=30")
    # 10 nodes, for half an hour, three times; and 10 minutes.
    done = site.submit(*study, "--max-node-hours", 15.16, *rest, status=2)
    assert "at most 15.17" in done.out and "15.17 node-hours, more than" in done.err
    assert not site.calls("sbatch") and not site.study.exists()
    site.submit(*study, "--max-node-hours", 15.17, *rest)
    assert site.start("n1x1-r1", SLURM_RESTART_COUNT="3").wait() == 3 and not site.calls("srun")


@pytest.mark.parametrize(
    ("listing", "options", "outcome"),
    [
        ("a* gpu:h100:8(S:0,1),nic:2\nb (null)", (), "8"),
        ("a* gpu:a100:2(S:0),gpu:v100:1(S:1)\na* gpu:3", (), "3"),
        ("b gpu:4", ("-p", "b"), "4"),
        ("a* (null)", (), None),
        ("a* gpu:4\na* gpu:8", (), "nodes have from 4 to 8 GPUs; give gpus_per_node"),
        ("a* (null)\nb gpu:8", (), "the default partition has no GPUs, but b has"),
        ("", ("-pc",), "sinfo shows no partition 'c'"),
    ],
)
def test_the_gpus_are_the_partitions_unless_given(site, listing, options, outcome):
    site.tool("sinfo", f"echo '{listing}'")
    refused = bool(outcome) and not outcome.isdigit()
    how = () if refused else ("--dry-run",)
    done = site.submit(*GEMM, "--nodes", 2, *how, "--", *options, status=2 * refused)
    if refused:
        assert outcome in done.err
    else:
        assert site.directives(f"n2x{outcome or 1}-r1").get("gpus-per-node") == outcome
        assert ("measures the CPUs" in done.err) == (not outcome)


PROFILE = """\
Account: physics   # a comment
partition: [a, b]
qos: ~
gpus-per-node: h100:4
cpus_per_task: 12
time: 1:30:00
modules: gcc/13, cuda
env: {NCCL_DEBUG: "$(touch ran) 'x'"}
setup: export OWN=$((1 + 1))
launcher: srun --mpi=pmi2
program: /opt/my build/clustermark
container: registry.example#site/image:1
container_mounts: [/data:/data:ro]
sbatch: [-C big&fast, --mem=100G, '--comment=a "b" \\ #c']
report_sbatch: -p cpu --time 5
"""


def test_a_profile_and_sbatchs_options_reach_the_scripts(site):
    label = "a 'b' \"c\" $(touch ran)\n#PBS \\n"
    arguments = ("--nodes", 2, "--label", label, "--energy", *site.profile(PROFILE), "--dry-run")
    site.submit(*GEMM, *arguments, "--", "-A", "chem", "--gres=gpu:2,nic:1", "--no-requeue")
    asked = site.directives("n2x2-r1")
    assert asked.items() >= {
        *(("account", "chem"), ("partition", "a,b"), ("gres", "gpu:2,nic:1"), ("mem", "100G")),
        *(("time", "01:30:00"), ("constraint", '"big&fast"'), ("no-requeue", "")),
        ("comment", r'"a \"b\" \\ #c"'),
    }
    assert not {"qos", "gpus-per-node", "requeue"} & set(asked)
    report = site.directives("report")
    assert (report["account"], report["partition"], report["time"]) == ("chem", "cpu", "5")
    assert not {"constraint", "mem", "gres"} & set(report)

    site.tool("srun", 'echo "$OWN $NCCL_DEBUG" >seen')
    assert site.start("n2x2-r1").wait() == 0
    assert site.calls("module") == [["load", "gcc/13"], ["load", "cuda"]]
    assert (site.folder / "seen").read_text() == "2 $(touch ran) 'x'\n"
    assert site.calls("srun") == [
        [
            *("--nodes=2", "--ntasks=4", "--ntasks-per-node=2", "--gres=gpu:2,nic:1"),
            *(
                "--cpus-per-task=12",
                "--export=ALL",
                "--container-image=registry.example#site/image:1",
            ),
            f"--container-mounts={site.study}:{site.study},/data:/data:ro",
            *(f"--container-workdir={site.study}", "--container-env=NCCL_DEBUG", "--mpi=pmi2"),
            *("/opt/my build/clustermark", "run", *GEMM, "--backend=cuda", "--energy"),
            *(f"--label={label}", "--resume", "-o", f"{site.study}/n2x2-r1.h5"),
        ]
    ]
    assert not (site.folder / "ran").exists()


def test_sbatchs_variables_do_not_override_the_scripts(site):
    site.tool("sbatch", "env | grep ^SBATCH_ >seen; echo 1")
    site.tool("squeue", "echo $SLURM_CLUSTERS >cluster")
    names = "TIMELIMIT GPUS JOB_NAME ACCOUNT QOS MEM_PER_CPU GRES_FLAGS REQ_SWITCH"
    env = {f"SBATCH_{name}": "1" for name in (*names.split(), "CLUSTERS")}
    env["SBATCH_TRES_PER_TASK"] = "gres/gpu=1"
    options = ("-Ax", "--gres-flags=disable-binding", "--switches=1")
    profile = site.profile({"report_sbatch": ["--qos=brief"]})
    site.submit(*GEMM, "--backend=cpu", "--nodes", 1, *profile, "--", *options, env=env)
    assert (site.folder / "seen").read_text() == "SBATCH_QOS=1\n"
    assert (site.folder / "cluster").read_text() == "1\n"
    assert ["--qos=brief" in call for call in site.calls("sbatch")] == [False, True] * 2


def test_variables_that_contradict_no_script_stay(site):
    site.tool("sbatch", "env | grep ^SBATCH_ | sort >seen; echo 1")
    env = {"SBATCH_MEM_PER_NODE": "9G", "SBATCH_TRES_PER_TASK": "cpu=4"}
    kept = [f"{name}={value}" for name, value in env.items()]
    for options, seen in ((), kept), (["--mem=1G"], kept[1:]), (["--mem-per-cpu=1G"], kept[1:]):
        site.submit(*GEMM, "--backend=cpu", "--nodes", 1, "--", *options, env=env)
        assert (site.folder / "seen").read_text().split() == seen


def test_the_options_of_a_newer_slurm_are_passed_on(site):
    options = ("--extra=rack=2", "--requeue=expedite")
    options += ("--tres-per-task=cpu=4", "--tres-bind=gres/gpu:none")
    site.submit(*GEMM, "--backend=cpu", "--nodes", 1, "--dry-run", "--", *options)
    assert {f"--{name}={it}" for name, it in site.directives("n1x1-r1").items()} >= set(options)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "needs the points"),
        (("--nodes", "0"), "--nodes=0: must be at least 1"),
        (("--nodes", "1,,2"), "a value is missing"),
        (("--nodes", "1..600:+1", "--repeats", 2), "1200 jobs, more than the limit"),
        (("--nodes", 1, "--repeats", "two"), "--repeats: must be a whole number"),
        (("--nodes", 1, "--max-node-hours", "-1"), "--max-node-hours: must be above 0"),
        (("--nodes", 1, "dtyp=fp32", *GPUS), "unknown key 'dtyp'"),
        (("--nodes", 1, "--peaks", "none.yaml"), "cannot read none.yaml"),
        (("--gpus", 8, *GPUS), "a node has 4, not 8"),
        (("--nodes", 1, *GPUS, "--ntasks-per-node=8"), "but a node has 4 GPUs"),
        (("--nodes", 1, "--", "-N4"), "cannot pass -N on to sbatch: each point has its own size"),
        (("--nodes", 1, "--", "--gpus-per-task=1"), "give --gpus-per-node"),
        (("--nodes", 1, "--", "--tres-per-task=gres/gpu=1"), "give --gpus-per-node"),
        (("--nodes", 1, "--", "--tim=600"), "in full, such as --time"),
        (("--nodes", 1, "--", "--time=1:2:3:4"), "must be minutes"),
        (("--nodes", 1, "--", "--time=0"), "above 0"),
        (("--nodes", 1, "--", "--exclusive=user"), "its nodes to itself"),
        (("--nodes", 1, "--", "--comment=a\ntouch ran"), "line break"),
        (("--nodes", 1, "--", "--a\ntouch ran"), "an option is written"),
        (("--nodes", 1, "--", "job.sh"), "expected an option of sbatch"),
    ],
)
def test_a_bad_command_line_is_refused(site, arguments, cause):
    assert cause in site.submit("gemm", "--dry-run", *arguments, status=2).err
    assert not site.study.exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("qos: a\nacount: x", "site.yaml:2: unknown key 'acount'"),
        ("gpus_per_node: many", "site.yaml:1: gpus_per_node: must be a whole number"),
        ("gpus_per_node: 4\ngpus-per-node: 8", "site.yaml:2: 'gpus_per_node' is given twice"),
        ("account: [a, b]", "account: expected a single value"),
        ("launcher: jsrun", "unknown launcher 'jsrun'"),
        ("launcher: mpirun\ncontainer: x", "a container needs srun"),
        ("container_mounts: /a:/a", "but no container"),
        ("env: {'A;B': 1}", "'A;B' is not a variable's name"),
        ("env: [A=1]", "expected a mapping"),
        ("sbatch: --comment='a b'", "as a list's items"),
        ("sbatch: [--array=1-2]", "sbatch: cannot pass --array on to sbatch"),
        ('account: "a\\0b"', "NUL"),
    ],
)
def test_a_bad_profile_is_refused(site, text, cause):
    assert cause in site.submit(*GEMM, "--nodes", 1, *site.profile(text), status=2).err


def test_a_folder_that_slurm_or_pyxis_cannot_take_is_refused(site):
    study = (*GEMM, "--backend=cpu", "--nodes", 1)
    site.study = site.folder / "a\nb"
    assert "line break" in site.submit(*study, status=2).err
    site.study = site.folder / "a,b"
    assert "mount" in site.submit(*study, *site.profile("container: x"), status=2).err
    site.study = site.folder / "site.yaml/below"
    assert "Not a directory" in site.submit(*study, status=2).err


def test_a_folder_keeps_its_plan_and_its_files(site):
    study = ("--backend=cpu", "--nodes", 2)
    site.study = site.folder / "new/below"
    site.submit(*GEMM, *study)
    before = {path: path.read_bytes() for path in site.study.iterdir()}
    for change in (("--samples=5",), ("--energy",), ("seed=2",)):
        assert "a different plan" in site.submit(*GEMM, *study, *change, status=2).err
    assert "1 ranks on a node" in site.submit(*GEMM, *study, *GPUS, status=2).err
    assert {path: path.read_bytes() for path in site.study.iterdir()} == before

    (site.study / "study.json").write_text("{")
    assert "cannot read" in site.submit(*GEMM, *study, status=2).err
    (site.study / "study.json").unlink()
    assert "holds no study, but has a" in site.submit(*GEMM, *study, status=2).err


def test_results_of_another_plan_are_not_taken_for_a_points(site):
    study = (*GEMM, "--backend=cpu", "--nodes", "1,2")
    site.submit(*study, "--dry-run")
    site.clustermark.run(*GEMM, "--samples=1").path.rename(site.study / "n1x1-r1.h5")
    assert "failed: its results are of another plan" in site.submit(*study, status=3).out
    assert not site.calls("sbatch")


def test_when_slurm_fails_nothing_is_submitted_twice_or_left_without_a_report(site):
    study = (*GEMM, "--backend=cpu", "--nodes", "1,2,4")
    site.tool("squeue", "echo Socket timed out >&2; exit 1")
    assert "Socket timed out" in site.submit(*study, status=2).err and not site.calls("sbatch")
    site.tool("squeue")
    site.tool("sbatch", "[[ $* != --parsable*n2x1* ]] || { echo QOS limit >&2; exit 1; }; echo 5")
    done = site.submit(*study, status=3)
    assert "cannot submit n2x1-r1: sbatch failed: QOS limit" in done.err
    assert site.calls("sbatch")[-1][1] == "--dependency=afterany:5"


@pytest.mark.parametrize(
    ("progress", "signalled", "env", "requeued"),
    [
        (True, True, {}, True),
        (False, True, {"SLURM_RESTART_COUNT": "0"}, False),
        (True, False, {}, False),
        (True, True, {"SLURM_RESTART_COUNT": "1"}, False),
    ],
)
@pytest.mark.parametrize("script", ["generated", "plain"])
def test_a_job_requeues_itself_only_after_progress_and_only_so_often(
    site, unfinished, script, progress, signalled, env, requeued
):
    site.submit(*GEMM, "--backend=cpu", "--nodes", 1, "--dry-run")
    results = site.study / "n1x1-r1.h5"
    if script == "plain":
        results = site.folder / "clustermark-7.h5"
        text = (site.clustermark.source / "jobs/run-suite.sbatch").read_text()
        (site.study / "n1x1-r1.sbatch").write_text(f"cd '{site.folder}'\n{text}")
        program = site.clustermark.build / "clustermark"
        env = {**env, "CLUSTERMARK": str(program), "CLUSTERMARK_PYTHON": "true"}
    save = f"cp -r '{unfinished}' '{results}.parts'" if progress else ""
    stop = "trap 'exit 3' USR1; : >running; while :; do sleep 0.05; done" if signalled else "exit 3"
    site.tool("srun", f"{save}\n{stop}")
    job = site.start("n1x1-r1", SLURM_MPI_TYPE="pmix", **env)
    while signalled and not (site.folder / "running").exists():
        assert job.poll() is None
        time.sleep(0.01)
    if signalled:
        job.send_signal(signal.SIGUSR1)
    assert job.wait() == 3
    assert site.calls("scontrol") == [["requeue", "7"]] * requeued


@pytest.fixture(scope="module")
def unfinished(lasting_clustermark):
    """The parts of a run that has one of its two cases."""
    seeds = f"seed=0,{seed_of('kill')}"
    done = lasting_clustermark.run(*GEMM, seeds, "cache=hot", "--samples=1", program=FAULTY)
    return f"{done.path}.parts"


def test_a_signal_stops_the_steps_and_still_leaves_the_report(site):
    site.tool("srun", "trap 'exit 3' USR1; : >running; while :; do sleep 0.05; done")
    site.tool("python")
    site.tool("scontrol", "printf '%s\\n' a b")
    allocation = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "SLURM_MPI_TYPE": "pmix"}
    env = {**allocation, "CLUSTERMARK_PYTHON": "python"}
    study = (*GEMM, "--backend=cpu", "--nodes")
    assert "this allocation 2" in site.submit(*study, 4, env=env, status=2).err
    command = site.clustermark.command("submit", *study, "1,2", "-o", site.study)
    with subprocess.Popen(command, cwd=site.folder, env={**site.clustermark.env, **env}) as first:
        while not (site.folder / "running").exists():
            assert first.poll() is None
            time.sleep(0.01)
        rival = site.clustermark("submit", *study, "1,2", "-o", site.study)
        first.send_signal(signal.SIGINT)
    assert rival.status == 2 and "another job is writing" in rival.err
    assert first.returncode == 3 and len(site.calls("srun")) == 1
    assert site.calls("python")[0][-2:] == ["report", str(site.study)]
    assert "--nodelist=a" in site.calls("srun")[0] and not site.calls("sbatch")
    assert [call[:2] for call in site.calls("scontrol")] == [["show", "hostnames"]]


def test_each_point_of_a_study_of_layouts_has_its_own_cases(site):
    study = ("train_step", "seq=16", "layout=all", "--backend=cpu", "--nodes=1,2,8", "--dry-run")
    done = site.submit(*study, "--memory=64M")
    assert re.search(r"n1x1-r1[- \d\n]*left out: no layout fits", done.out) and "up to" in done.out
    assert "--memory=64M" in (site.study / "n8x1-r1.sbatch").read_text()
    assert json.loads((site.study / "study.json").read_text())["planned_cases"] is None
    site.submit(*study[:4], "--nodes=16", "--dry-run", "--memory=64M")
    for other in (("--memory=1G",), ("--memory=64M", "tp=1")):
        assert "a different plan" in site.submit(*study, *other, status=2).err


def test_a_container_gets_the_model_s_file(site):
    sizes = ("num_hidden_layers", "hidden_size", "intermediate_size", "vocab_size")
    config = {"model_type": "llama", "num_attention_heads": 1, **dict.fromkeys(sizes, 64)}
    path = site.folder / "config.json"
    path.write_text(json.dumps(config))
    how = ("--backend=cpu", "--nodes=1", "--dry-run", *site.profile({"container": "a.sqsh"}))
    assert "starts with /" in site.submit("gemm", "model=.", *how, status=2).err
    site.submit("gemm", f"model={site.folder}", *how)
    assert f",{path}:{path}:ro" in (site.study / "n1x1-r1.sbatch").read_text()


@with_cuda
def test_a_pipeline_s_weights_are_not_taken_to_cross_a_link(site):
    site.submit("pipeline", "--backend=cuda", "--nodes=2", "--dry-run", *GPUS)
    # Some 100 steps of 211 TFLOP, at 80 TFLOP/s. Its 240 GiB, over a link, would take hours.
    assert 10 < minutes(site.directives("n2x4-r1")) < 30


def test_a_study_tries_its_plug_in_and_is_known_by_its_content(site):
    source, header = site.folder / "mine.c", site.folder / "mine.h"
    template = (site.clustermark.source / "templates/gemm.c").read_text()
    source.write_text(f'#include "mine.h"\n{template}')
    header.write_text("")
    how = ("--backend=cpu", "--nodes=1,2", "--dry-run", *site.profile({"container": "a.sqsh"}))
    study = (*GEMM, f"impl={source}", *how)
    assert "starts with /" in site.submit(*GEMM, "impl=mine.c", *how, status=2).err
    assert "declines: only one product" in site.submit(*study, "trans=nn", status=2).err
    assert site.submit(*study, env={"CC": "absent"}).err.count("The jobs will try") == 1
    script = (site.study / "n1x1-r1.sbatch").read_text()
    assert f"impl={source}" in script and f",{source}:{source}:ro,{header}:{header}:ro" in script
    header.write_text("/* edited */")
    assert "a different plan" in site.submit(*study, status=2).err


# The digests of keys and sampling in existing results, by which they resume and compare.
RELEASED_PLANS = {
    "check-1": "02b26adc8500f6dc",
    "check-2": "576fa6cf9daecf6f",
    "check-3": "4fb73271c53ee2ad",
    "collectives": "b5b14f63b33b0220",
    "device": "9309bdc75498ef18",
    "fabric": "95bf5a1b61ba56d9",
    "gemm-search": "be3c2b9f2ca6f3c6",
    "kernels": "abf59d1bbe9ba2fb",
    "overlap": "9dd1f8fbe90a8dd3",
    "peaks": "8ed6925da976d7df",
    "./first-quick": "314cd6f37ebfc26c",
    "all_to_allv matrix=crlf": "33105965467ff7fb",
}


def first_quick(site):
    whole = (site.clustermark.source / "jobs/suites/quick.yaml").read_text()
    (site.folder / "first-quick").write_text(whole[: whole.index("\n  - workload: ulysses")])
    return "./first-quick"


def test_released_plans_keep_their_digests(site):
    first_quick(site)
    (site.folder / "crlf").write_bytes(b"0 1600\r\n3200 0\r\n")
    for plan, digest in RELEASED_PLANS.items():
        site.study = site.folder / digest
        site.submit(*plan.split(), "--backend=cpu", "--nodes=2", "--dry-run")
        assert json.loads((site.study / "study.json").read_text())["plan_digest"] == digest, plan


def test_a_study_of_a_suite_that_has_grown_goes_on_as_it_was(site):
    how = ("--backend=cpu", "--nodes=2", "--dry-run")
    site.submit(first_quick(site), *how)
    assert "has gained cases" in site.submit("quick", *how).err
    assert (site.study / "suite.yaml").read_text() == (site.folder / "first-quick").read_text()
