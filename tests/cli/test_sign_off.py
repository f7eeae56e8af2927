"""What someone who signs a cluster off reads: the table, the warnings, and the end of the log."""

import re
import shlex
import subprocess

import h5py
import pytest
from verdicts import again, gemms, judge, rings, run_from, stored


def outcomes(done):
    """The table's word for each test."""
    return re.findall(r"^  (\w+) +\d+ .*/s ", done.out, re.M)


def with_verdict(clustermark, path, *options):
    """Puts the verdict into the file, as a live check does."""
    run_from(clustermark, path, *options, "-o", "verdict.h5", "--force")
    with h5py.File(clustermark.folder / "verdict.h5") as source, h5py.File(path, "r+") as file:
        file.attrs.update(source.attrs)
        for table in ("findings", "judged"):
            source.copy(table, file)
    return path


def test_a_stored_failure_is_not_passed_without_a_word(clustermark):
    for name, least in (("contract", 800), ("lax", 600)):
        text = f"floors: [{{workload: gemm, min: {least} TFLOP/s}}]"
        (clustermark.folder / f"{name}.yaml").write_text(text)
    old = stored(clustermark, [gemms(4)], 2, 2, "old.h5", launch={"command": "check --as-it-was"})
    with_verdict(clustermark, old, "--criteria=contract.yaml")
    for options, words in (((), "add --criteria"), (("--criteria=lax.yaml",), "more mildly")):
        done = run_from(clustermark, old, *options)
        assert done.status == 0 and "old.h5 was judged FAIL" in done.err
        assert words in done.err and "check --as-it-was" in done.err
    new = stored(clustermark, [gemms(4, tflops=850)], 2, 2, "new.h5", day=1)
    for files, status in (([old], 1), ([old, new], 0)):
        done = run_from(clustermark, *files, "--criteria=contract.yaml")
        assert (done.status, done.err) == (status, "")


def test_only_a_current_test_whose_speed_was_judged_is_printed_as_passed(clustermark):
    cases = [gemms(12, {2: 0.7}), rings(12, 4), rings(12, 12)]
    old = stored(clustermark, cases, 6, 2, "old.h5")
    alone = run_from(clustermark, old)
    assert outcomes(alone) == ["failed", "passed", "unjudged"] and "of: how many" in alone.out
    new = stored(clustermark, [gemms(2)], 1, 2, day=1, first_node=2)
    assert outcomes(run_from(clustermark, old, new)) == ["passed", "passed", "stale"]
    tests = judge(clustermark, old, new)["tests"]
    assert [test["outcome"] for test in tests] == ["passed"] * 3
    assert "results from before a repair: 1" in tests[1]["note"]


def test_a_finding_and_the_table_say_which_try_they_give(clustermark):
    cases = [gemms(2, tflops=200, noise=0), again(gemms(2, tflops=300, noise=0), 0)]
    verdict = judge(clustermark, stored(clustermark, cases, 1, 2))
    assert "300 TFLOP/s at best" in verdict["findings"][0]["text"]
    assert verdict["tests"][0]["median"] == pytest.approx(200e12)
    assert "these are first tries" in verdict["notes"]


def test_a_folder_stands_for_its_results(clustermark):
    for folder in ("kept", "empty"):
        (clustermark.folder / folder).mkdir()
    assert "no results files" in run_from(clustermark, "empty").err
    files = [
        stored(clustermark, [gemms(2)], 1, 2, f"kept/{node}.h5", first_node=node) for node in (1, 2)
    ]
    assert run_from(clustermark, "kept", "-o", "kept/signed.h5").status == 0
    assert judge(clustermark, "kept", files[0]) == judge(clustermark, *files)
    assert "is being judged" in run_from(clustermark, "kept", "-o", files[0], "--force").err
    slower = stored(clustermark, [gemms(4, tflops=620)], 2, 2, day=1)
    verdict = judge(clustermark, slower, criteria={"baseline": "kept/"})
    assert verdict["named"] == [("cluster", 1, 2)] and "of kept/;" in verdict["findings"][0]["text"]
    assert judge(clustermark, slower, "--criteria=kept") == verdict


@pytest.mark.parametrize(
    ("slow", "status", "ending"),
    [
        ({}, 0, ["PASS: 0 faults and 0 untested, on 4 nodes with 4 devices"]),
        (
            {1: 0.5, 2: 0.5},
            1,
            [
                "FAIL: 2 faults and 0 untested, on 4 nodes with 4 devices",
                "--exclude=node[0002-0003]",
            ],
        ),
        ({}, 137, ["No verdict: the check ended with status 137"]),
    ],
)
def test_the_batch_scripts_log_ends_with_the_verdict(clustermark, slow, status, ending):
    """srun is a stand-in that judges a stored run."""
    path = stored(clustermark, [gemms(4, slow)], 4, 1, "check-7.h5")
    line = shlex.join(map(str, clustermark.command("check", "--from", path, "--junit=check-7.xml")))
    srun = clustermark.folder / "srun"
    srun.write_text(f"#!/bin/sh\n{line}\necho 'srun: error: node0001' >&2\nexit {status}\n")
    srun.chmod(0o755)
    env = {"PATH": f"{srun.parent}:{clustermark.env['PATH']}", "SLURM_JOB_ID": "7"}
    done = subprocess.run(
        ["bash", clustermark.source / "jobs/check.sbatch"],
        cwd=clustermark.folder,
        env={**clustermark.env, **env, "CLUSTERMARK": "echo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == status
    assert done.stdout.splitlines()[-1 - len(ending) :] == ["report check-7.h5", *ending]
