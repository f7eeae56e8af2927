"""Scaling studies and the plain batch scripts, on a real Slurm."""

import csv
import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest
from cases import FAULTY, seed_of
from pages import Page

from jobs import ALL_REDUCE, GATED, GEMM

# All that a shell, sbatch's directives or its file patterns could take for something else.
AWKWARD = "my %j 'study' \"$(touch ran)\" #1;&*"
LABEL = "<b>$(touch ran)</b> `touch ran` 'it'\r\n#PBS -l nodes=3"
WEAK = {"workload": "pipelined_gemm", "m": 8, "n": 8, "k": 8, "chunks": 1, "cache": "hot"}
PAIRS = ("--", "--ntasks-per-node=2")


def submit(cluster, *arguments, backend="cpu", program="clustermark", within=(), status=0, **env):
    """Under the emulator the back end is left to follow from the partition's GPUs."""
    choice = ("--backend", "cpu") if backend == "cpu" else ()
    command = (cluster.program.parent / program, "submit", *choice, *arguments)
    done = cluster(*cluster.on(backend), *within, *command, env=env)
    assert done.returncode == status, done.stdout + done.stderr + logs(cluster.folder / "study")
    return done


def submitted(done):
    """The jobs' numbers, by name."""
    return dict(re.findall(r"submitted (?:the )?(\S+) as job (\d+)", done.stdout))


def sbatch(cluster, script, *arguments, options=(), program="clustermark", backend="cpu", **env):
    source = cluster.emulator.parents[2]
    command = ("sbatch", "--parsable", *options, source / "jobs" / script, *arguments)
    env["CLUSTERMARK"] = str(cluster.program.parent / program)
    done = cluster(*cluster.on(backend), *command, "--backend", backend, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def states(folder):
    return {row["point"]: row["state"] for row in Page(folder / "report.html").rows["points"]}


def logs(folder):
    return "\n".join(f"{path.name}:\n{path.read_text()}" for path in sorted(folder.glob("*.log")))


def launch_of_each_case(path):
    with h5py.File(path) as file:
        assert file.attrs["status"] == "complete"
        assert set(file["summary"]["status"]) == {b"ok"}
        return [int(case.attrs["launch"]) for case in file["cases"].values()]


def shorten(cluster, job, log):
    """Brings the limit so near that the signal is due, and puts it back for the next turn."""
    cluster.wait_until(lambda: log.exists() and "at the gate" in log.read_text())
    assert cluster("scontrol", "update", f"JobId={job}", "EndTime=now+88").returncode == 0
    cluster.wait_until(lambda: "stopped by SIGUSR1" in log.read_text())
    if log.suffix == ".out":
        # The minimal script leaves requeueing to others.
        cluster.wait_until(lambda: cluster.job_state(job) == "FAILED")
        assert cluster("scontrol", "requeue", job).returncode == 0
    cluster.wait_until(lambda: "Restarts=1" in cluster("scontrol", "show", "job", job).stdout)
    longer = ("scontrol", "update", f"JobId={job}", "TimeLimit=15")
    cluster.wait_until(lambda: cluster(*longer).returncode == 0)


def run_out_of_time(cluster, suite, backend):
    """Three jobs wait in their second case until Slurm itself tells them that time is nearly up."""
    gate, patient = cluster.folder / "gate", ("--timeout", 900)
    gate.touch()
    points = ("--gpus", "1,2", "-o", "study", "--", "--time=15")
    jobs = submitted(submit(cluster, suite, *patient, *points, backend=backend, program=FAULTY))
    for script, nodes in (("run-suite.sbatch", 1), ("minimal.sbatch", 2)):
        size = (f"--nodes={nodes}", "--ntasks-per-node=1", "--gpus-per-node=1")
        jobs[script] = sbatch(cluster, script, suite, *patient, options=size, program=FAULTY)
    waiting = {
        jobs["n1x1-r1"]: cluster.folder / "study/n1x1-r1.log",
        jobs["run-suite.sbatch"]: cluster.folder / f"clustermark-{jobs['run-suite.sbatch']}.log",
        jobs["minimal.sbatch"]: cluster.folder / f"slurm-{jobs['minimal.sbatch']}.out",
    }
    with ThreadPoolExecutor(len(waiting)) as pool:
        list(pool.map(lambda job: shorten(cluster, job, waiting[job]), waiting))
    gate.unlink()
    cluster.wait_for_jobs()
    return jobs


@pytest.fixture(scope="module", autouse=True)
def out_of_time(request, second_cluster, lasting_clustermark):
    """Slurm looks at time limits twice a minute, so this goes on beside the other tests."""
    if not any("requeue" in item.name for item in request.session.items):
        yield None
        return
    cluster = second_cluster
    suite = lasting_clustermark.suite(GEMM, GATED, {**GEMM, "m": 9})
    with ThreadPoolExecutor() as pool:
        backend = "cuda" if cluster.has_emulator else "cpu"
        yield cluster, pool.submit(run_out_of_time, cluster, suite, backend)


def test_a_study_on_gpus_keeps_the_users_text(cluster, clustermark):
    suite = clustermark.suite(GEMM, ALL_REDUCE, WEAK)
    folder = cluster.folder / "back\\slash %j"
    arguments = (suite, "scale=weak", "--nodes", "1..4", "--label", LABEL, "-o", folder)
    done = submit(cluster, *arguments, "--", "--comment", AWKWARD, backend="cuda")
    jobs = submitted(done)
    assert done.stdout.index("node-hours: about") < done.stdout.index("submitted")
    suite.unlink()
    cluster.wait_for_jobs()

    names = {nodes: f"n{nodes}x2-r1" for nodes in (1, 2, 4)}
    assert states(folder) == dict.fromkeys(names.values(), "complete"), logs(folder)
    for nodes, name in names.items():
        shown = cluster("scontrol", "show", "job", jobs[name]).stdout
        assert f"NumNodes={nodes} NumCPUs={8 * nodes} " in shown and f"Comment={AWKWARD}" in shown
        assert "gres:gpu:2" in shown
        with h5py.File(folder / f"{name}.h5") as file:
            launch = file["launches/0"]
            assert (launch.attrs["backend"], launch.attrs["label"]) == ("cuda", LABEL)
            assert len(set(launch["ranks"]["host"])) == nodes
            assert json.loads(file["cases/000002"].attrs["problem"])["m"] == 16 * nodes
    assert "gpu:" not in cluster("scontrol", "show", "job", jobs["report"]).stdout
    page = Page(folder / "report.html")
    assert "".join(row["nodes"] for row in page.rows["scaling"] if row["time"] != "-") == "124" * 3
    assert "<b>$(touch ran)</b>" in page.text[""] and not list(cluster.folder.rglob("ran"))


def test_a_failed_point_leaves_a_report_and_only_what_is_missing_runs_again(cluster, clustermark):
    broken, folder = cluster.folder / "broken", cluster.folder / AWKWARD
    profile = cluster.folder / "site.yaml"
    fault = "if [[ $SLURM_JOB_NAME == n$(cat broken)x* ]]; then echo no licence; exit 9; fi"
    profile.write_text(json.dumps({"setup": [fault], "launcher": "mpirun"}))
    arguments = (clustermark.suite(GEMM), "--nodes", "1,2,3", "--profile", profile, "-o", folder)

    broken.write_text("1")
    jobs = submitted(submit(cluster, *arguments))
    cluster.wait_for_jobs()
    assert [cluster.job_state(job) for job in jobs.values()] == [
        *("FAILED", "CANCELLED", "CANCELLED", "COMPLETED")
    ]
    first, second, _ = Page(folder / "report.html").rows["points"]
    assert first["state"] == "failed" and "status 9 and no results: no licence" in first["note"]
    assert second["state"] == "missing" and "since n1x1-r1, the smallest point" in second["note"]

    broken.write_text("2")
    jobs = submitted(submit(cluster, *arguments, "--", "--hold"))
    again = submit(cluster, *arguments)
    assert len(jobs) == 4 and not submitted(again) and again.stdout.count("in the queue") == 3
    cluster("scontrol", "release", ",".join(list(jobs.values())[:3]))
    cluster.wait_for_jobs()
    assert list(states(folder).values()) == ["complete", "failed", "complete"], logs(folder)

    broken.write_text("none")
    before = (folder / "n3x1-r1.h5").stat().st_mtime_ns
    assert list(submitted(submit(cluster, *arguments))) == ["n2x1-r1", "report"]
    cluster.wait_for_jobs()
    assert set(states(folder).values()) == {"complete"}
    assert (folder / "n3x1-r1.h5").stat().st_mtime_ns == before
    assert "nothing is missing" in submit(cluster, *arguments).stdout
    os.utime(folder / "report.html", (1, 1))
    assert list(submitted(submit(cluster, *arguments))) == ["report"]
    assert not list(cluster.folder.rglob("ran"))


def test_a_point_that_slurm_could_never_run_stops_the_whole_study(cluster):
    done = submit(cluster, "gemm", "--nodes", "1,8", "-o", "study", status=2)
    assert "Slurm would not run n8x1-r1.sbatch" in done.stderr and "not available" in done.stderr
    assert not cluster("squeue", "-h").stdout


def test_the_partitions_time_limit_is_kept_to(cluster):
    """Slurm would accept a longer job, and never start it."""
    cluster("scontrol", "create", "PartitionName=brief", "Nodes=ALL", "MaxTime=5")
    arguments = ("gemm", "--seconds=900", "--nodes", 1, "-o", "study", "--", "-pbrief", "--hold")
    done = submit(cluster, *arguments, "--time=6", status=2)
    assert "6 minutes, and the partition allows 5" in done.stderr
    done = submit(cluster, *arguments)
    assert "may not finish in its time" in done.stderr
    assert cluster("squeue", "-h", "--format=%l").stdout.split() == ["5:00", "5:00"]


@pytest.mark.parametrize(
    ("backend", "within"),
    [
        ("cpu", ("salloc", "--nodes=3", "--ntasks-per-node=2", "srun", "-N1", "-n1")),
        ("cuda", ("salloc", "--nodes=3", "--ntasks-per-node=2", "--gpus-per-task=1")),
    ],
)
def test_in_an_allocation_the_points_are_steps(cluster, clustermark, backend, within):
    folder = cluster.folder / "study"
    arguments = (clustermark.suite(GEMM), "--gpus", 1, "--nodes", 2, "-o", folder)
    shape = PAIRS if backend == "cpu" else ()
    done = submit(cluster, *arguments, *shape, backend=backend, within=within)
    assert not submitted(done) and states(folder) == {"n1x1-r1": "complete", "n2x2-r1": "complete"}
    (job,) = re.findall(r"Granted job allocation (\d+)", done.stderr)
    with h5py.File(folder / "n2x2-r1.h5") as file:
        launch = file["launches/0"]
        assert (launch.attrs["slurm_job"], launch.attrs["backend"]) == (job, backend)
        assert list(launch["ranks"]["local_rank"]) == [0, 1, 0, 1]
        # Slurm would avoid the node that submit is on, and its PMIx could then hang.
        assert set(launch["ranks"]["host"]) == {b"node1", b"node2"}


def test_a_wrong_smallest_point_holds_the_others_for_good(cluster, clustermark):
    folder = cluster.folder / "study"
    suite = clustermark.suite({**GEMM, "seed": seed_of("wrong_element")})
    arguments = (suite, "--nodes", "1,2", "-o", folder)
    submit(cluster, *arguments, program=FAULTY, within=("salloc", "--nodes=2"), status=1)
    assert states(folder) == {"n1x1-r1": "failed", "n2x1-r1": "missing"}
    done = submit(cluster, *arguments, program=FAULTY, status=1)
    assert "the smallest point failed" in done.stderr and not submitted(done)


def test_the_script_of_steps(cluster, clustermark):
    size = ("--nodes=3", "--ntasks-per-node=1")
    job = sbatch(cluster, "steps.sbatch", clustermark.suite(GEMM), options=size)
    cluster.wait_for_jobs()
    assert cluster.job_state(job) == "COMPLETED", logs(cluster.folder)
    with (cluster.folder / f"clustermark-{job}/all.csv").open() as rows:
        assert [(row["nodes"], row["status"]) for row in csv.DictReader(rows)] == [
            *(("1", "ok"), ("2", "ok"), ("3", "ok"))
        ]


# Stands for pyxis: takes its options off, and starts the tasks in the folder that is mounted.
MOCK_PYXIS = r"""#!/bin/bash
words=()
for word; do
    case $word in
    --container-image=*) image=${word#*=} ;;
    --container-mounts=*) IFS=:, read -r outside inside _ <<<"${word#*=}" ;;
    --container-workdir=*) workdir=${word#*=} ;;
    *) words+=("$word") ;;
    esac
done
[[ $1 == --mpi=list ]] && exec REAL "$@"
[[ $image == 'example#image:1' && $workdir == "$inside" && -d $outside ]] || exit 99
exec REAL --chdir="$outside" "${words[@]}"
"""


def test_containers_have_the_results_mounted(cluster, clustermark):
    mock = cluster.folder / "bin/srun"
    mock.parent.mkdir()
    mock.write_text(MOCK_PYXIS.replace("REAL", shutil.which("srun")))
    mock.chmod(0o755)
    path = f"{mock.parent}:{cluster.program.parent}:{cluster.env['PATH']}"
    suite, size = clustermark.suite(ALL_REDUCE), ("--nodes=2", "--ntasks-per-node=1")
    settings = {"CLUSTERMARK_IMAGE": "example#image:1", "CLUSTERMARK_RESULTS": "out"}
    job = sbatch(cluster, "pyxis.sbatch", suite, options=size, PATH=path, **settings)
    (cluster.folder / "site.yaml").write_text("container: example#image:1")
    submit(cluster, suite, "--nodes", 2, "--profile", "site.yaml", "-o", "study", PATH=path)
    cluster.wait_for_jobs()
    assert cluster.job_state(job) == "COMPLETED", logs(cluster.folder)
    assert launch_of_each_case(cluster.folder / f"out/clustermark-{job}.h5") == [0]
    assert (cluster.folder / f"out/clustermark-{job}.html").exists()
    assert states(cluster.folder / "study") == {"n2x1-r1": "complete"}


def test_a_signal_before_the_time_limit_leads_to_a_requeue_and_a_resume(out_of_time):
    cluster, outcome = out_of_time
    jobs, folder = outcome.result(), cluster.folder
    assert {cluster.job_state(job) for job in jobs.values()} == {"COMPLETED"}, logs(folder)
    (unnamed,) = folder.glob(f"clustermark-*-job{jobs['minimal.sbatch']}-*")
    plain = folder / f"clustermark-{jobs['run-suite.sbatch']}.h5"
    for path in (folder / "study/n1x1-r1.h5", plain, unnamed):
        assert launch_of_each_case(path) == [0, 1, 1]
        with h5py.File(path) as file:
            assert "SIGUSR1" in json.loads(file["launches/0"].attrs["ending"])["text"]
    # The larger point waited through the requeue, and was not cancelled by it.
    assert states(folder / "study") == {"n1x1-r1": "complete", "n1x2-r1": "complete"}
    assert "incomplete" not in Page(plain.with_suffix(".html")).sections
