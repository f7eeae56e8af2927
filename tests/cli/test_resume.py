"""A stopped run goes on where it was, and only with the same plan."""

import h5py
import pytest
from cases import FAULTY, seed_of

GEMM = ("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples", 2, "--backend", "cpu")
PLAN = f"seed=0,{seed_of('signal')},{seed_of('skip')}"
SIGNAL = {"FAULTY_SIGNAL": "1"}


@pytest.fixture
def run(clustermark):
    def call(*arguments, plan=PLAN, output=("-o", "run.h5"), **how):
        words = ("run", *GEMM, plan, "--format", "json", *output, *arguments)
        return clustermark(*words, program=FAULTY, path=clustermark.folder / "run.h5", **how)

    return call


def statuses(outcome):
    return [row["status"] for row in outcome.rows]


def test_only_what_is_missing_runs(run):
    stopped = run("--resume", env=SIGNAL)
    assert (stopped.status, statuses(stopped)) == (3, ["ok", "not_run", "not_run"])
    assert "--resume -o run.h5" in stopped.err
    assert run("--resume", env=SIGNAL).status == 3

    done = run("--resume")
    assert (done.status, statuses(done)) == (0, ["ok", "ok", "skipped"])
    assert done.rows[0] == stopped.rows[0] and "[1/3]" not in done.err
    assert "WARNING" not in done.err
    with done.file() as file:
        tries = [(case.attrs["launch"], case.attrs["attempt"]) for case in file["cases"].values()]
        assert tries == [(0, 1), (2, 3), (2, 1)]
        assert ["ending" in each.attrs for each in file["launches"].values()] == [True, True, False]

    written = done.path.read_bytes()
    again = run("--resume")
    assert (again.status, again.rows) == (0, done.rows) and done.path.read_bytes() == written


def test_another_plan_or_rank_count_is_refused(run):
    path = run(env=SIGNAL).path
    written = path.read_bytes()
    for outcome, cause in (
        (run("--resume", ranks=2), "it ran on 1 rank, and this is 2"),
        (run("--resume", plan="seed=0,1,2"), "differs from this one"),
        (run("--resume", "--warmup", 7), "It was run as: "),
        (run("--resume", "--force"), "give one"),
        (run("--resume", output=()), "needs the run's file"),
    ):
        assert outcome.status == 2 and cause in outcome.err, outcome.err
    assert path.read_bytes() == written and [p.name for p in path.parent.iterdir()] == [path.name]

    with h5py.File(path, "r+") as file:
        del file["launches/0"].attrs["plan_digest"]
    assert "it does not record its plan" in run("--resume").err


@pytest.mark.parametrize(("field", "value"), [("nodes", 2), ("device", "another CPU")])
def test_resuming_on_other_kinds_of_nodes_cannot_be_missed(clustermark, run, field, value):
    with h5py.File(run(env=SIGNAL).path, "r+") as file:
        rows = file["summary"][:]
        rows[field] = value
        file["summary"][:] = rows
    done = run("--resume")
    began = "2 nodes with" if field == "nodes" else f"1 node with {value},"
    assert done.status == 0 and f"WARNING: the run began on {began}" in done.err
    assert "!!! WARNING: the run began on" in clustermark("show", done.path).out


@pytest.mark.leaks
def test_a_wrong_case_of_an_earlier_launch_still_decides_the_status(run):
    plan = f"seed={seed_of('wrong_element')},{seed_of('signal')}"
    assert run(plan=plan, env=SIGNAL).status == 1
    done = run("--resume", plan=plan)
    assert (done.status, statuses(done)) == (1, ["wrong", "ok"])


@pytest.mark.parametrize("output", [("-o", "run.h5"), ()])
def test_only_the_same_job_resumes_by_itself(clustermark, run, output):
    job = {"SLURM_JOB_ID": "7"}
    stopped = run(output=output, env={**job, **SIGNAL})
    if output:
        for other in (job, {"SLURM_JOB_ID": "8", "SLURM_RESTART_COUNT": "1"}):
            assert run(env=other).status == 2
    done = run(output=output, env={**job, "SLURM_RESTART_COUNT": "1"})
    assert done.status == 0 and done.rows[0] == stopped.rows[0]
    assert len(list(clustermark.folder.iterdir())) == 1


@pytest.mark.parametrize(("suspensions", "status"), [(2, "ok"), (3, "failed")])
def test_a_case_that_was_suspended_is_measured_again(run, suspensions, status):
    env = {"FAULTY_SUSPENSIONS": str(suspensions)}
    outcome = run(plan=f"seed={seed_of('suspended')}", ranks=2, env=env)
    assert statuses(outcome) == [status] and outcome.err.count("planted ") == 3


def test_an_installed_suite_that_has_grown_goes_on_as_it_was(clustermark):
    whole = (clustermark.source / "jobs/suites/quick.yaml").read_text()
    (clustermark.folder / "then").write_text(whole[: whole.index("  - workload: attention")])
    (clustermark.folder / "mine").write_text(whole)
    line = (*GEMM[1:], f"seed=0,{seed_of('signal')}", "--resume", "-o", "a.h5", "--format=json")
    assert clustermark("run", "then", *line, program=FAULTY, env=SIGNAL).status == 3
    assert "differs from this one" in clustermark("run", "mine", *line, program=FAULTY).err
    done = clustermark("run", "quick", *line, program=FAULTY)
    assert (done.status, statuses(done)) == (0, ["ok"] * 4) and "has gained cases" in done.err
