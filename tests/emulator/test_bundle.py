"""`make bundle` and gpu-check, on a machine that has only glibc, bash and coreutils."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from training import MODELS

SUITES = Path(__file__).resolve().parents[2] / "bundle/suites"
HOME = "/opt/a folder"
ENTER = """
for folder in dev proc sys; do mount --rbind /$folder "$0/$folder" || exit; done
exec "$(PATH=$PATH:/usr/sbin command -v chroot)" "$0" /usr/bin/env -C /tmp \
    PATH=/usr/bin:/bin TMPDIR=/tmp HOME=/tmp ASAN_OPTIONS=detect_leaks=0 "$@"
"""


def run(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, timeout=900, check=False, **how)


def libraries_of(*files, env=None):
    return set(re.findall(r"(/.*) \(0x", run("ldd", *files, env=env).stdout))


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)


def steps_of(done):
    """The last table, as {step: (result, note)}."""
    rows = re.findall(r"^(\S+) +(\S.*?) +\d+ s  (.*)$", done.stdout, re.MULTILINE)
    assert rows, done.stderr
    return {step: (result, note) for step, result, note in rows}


@pytest.fixture(scope="module")
def tarball(emulator_build, built, tmp_path_factory):
    """`make check` has built all that goes in, so this writes nothing that other tests read."""
    built("lib/libnccl.so.2")
    path = tmp_path_factory.mktemp("tarball") / "bundle.tar.gz"
    env = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS")}
    done = run("make", "bundle", f"BUNDLE={path}", cwd=emulator_build, env=env)
    if refusal := re.search("cannot pack: .*", done.stderr):
        pytest.skip(refusal[0])
    assert done.returncode == 0, done.stderr
    return path


class BareMachine:
    """A root folder with the bundle in it, entered in a mount namespace of its own."""

    def __init__(self, root, tarball, stand_ins, emulate):
        self.root, self.stand_ins, self.emulate = root, stand_ins, emulate
        for folder in ("dev", "proc", "sys", "tmp", "etc", HOME):
            self.path(folder).mkdir(parents=True)
        self.path("etc/passwd").write_text("root:x:0:0::/tmp:/bin/bash\n")
        self.install_system()
        assert run("tar", "-xf", tarball, "-C", self.path(HOME)).returncode == 0
        (unpacked,) = self.path(HOME).iterdir()
        self.bundle = f"{HOME}/{unpacked.name}"

    def path(self, name):
        return self.root / str(name).lstrip("/")

    def install_system(self):
        coreutils = run("dpkg-query", "-L", "coreutils").stdout.splitlines()
        programs = [name for name in coreutils if "/bin/" in name and Path(name).is_file()]
        programs += ["/bin/bash", "/usr/bin/getconf"]
        glibc = re.findall(r".*/lib\w+\.so\.\d$", run("dpkg-query", "-L", "libc6").stdout, re.M)
        emulator = list(self.stand_ins.glob("*.so.*"))
        needed = libraries_of(
            *programs, *emulator, env={**os.environ, "LD_LIBRARY_PATH": str(self.stand_ins)}
        )
        for name in {*programs, *glibc, *map(str, emulator), *needed}:
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, self.path(name))

    def __call__(self, *command, **how):
        return self.emulate(
            *("unshare", "--map-root-user", "--mount", "bash", "-c", ENTER, self.root),
            *command,
            timeout=900,
            **how,
        )

    def gpu_check(self, *arguments, settings=(), **how):
        return self("env", *settings, f"{self.bundle}/gpu-check", *arguments, **how)


@pytest.fixture(scope="module")
def machine(tarball, built, emulate, tmp_path_factory):
    trial = run("bash", "-c", "unshare --map-root-user --mount mount --rbind /proc /proc")
    if trial.returncode:
        pytest.skip(f"cannot hide the system's libraries: {trial.stderr.strip()}")
    return BareMachine(tmp_path_factory.mktemp("root"), tarball, built("lib"), emulate)


@pytest.fixture
def edit(machine):
    """edit(NAME, TEXT) replaces a file of the unpacked bundle for one test."""
    originals = {}

    def replace(name, text):
        path = machine.path(machine.bundle) / name
        originals[path] = path.read_text()
        path.write_text(text)

    yield replace
    for path, text in originals.items():
        path.write_text(text)


@pytest.fixture
def patient(machine, edit):
    """Lengthens the deadlines, which an emulated GPU on a busy machine can pass."""
    script = machine.path(f"{machine.bundle}/gpu-check").read_text()
    assert script.count("WHOLE_S=475") == 1
    edit("gpu-check", script.replace("WHOLE_S=475", "WHOLE_S=4750"))


def test_tarball_is_small_and_holds_no_library_of_nvidia_or_glibc(tarball):
    assert tarball.stat().st_size < 50 << 20
    names = [Path(name).name for name in run("tar", "-tf", tarball).stdout.splitlines()]
    assert {"libmpi.so.40", "openmpi-bin", "PACKAGES", "peaks.yaml"} <= set(names)
    assert not [n for n in names if re.match(r"lib(cud|cublas|nccl|nv|[cm]\.so)|ld-linux", n)]


def test_machine_has_no_mpi_or_hdf5(machine, emulator_build):
    usual = [n for n in libraries_of(emulator_build / "clustermark") if re.search("mpi|hdf5", n)]
    assert len(usual) >= 2
    for name in (*usual, shutil.which("orterun")):
        assert machine("test", "-e", name).returncode == 1
    unwrapped = machine(f"{machine.bundle}/bin/clustermark", "list")
    assert "error while loading shared libraries" in unwrapped.stderr


@pytest.mark.usefixtures("patient")
def test_small_check_passes(machine, edit):
    # Even the smallest preset is slow to emulate.
    machine.path("model.json").write_text((MODELS / "tied.json").read_text())
    suite = (SUITES / "ranks-small.yaml").read_text()
    edit("share/gpu-check/ranks-small.yaml", suite.replace("model: tiny", "model: /model.json"))
    done = machine.gpu_check("--small", "--share-device", "--output", "/tmp/small")
    assert done.returncode == 0, done.stdout
    results = {step: result for step, (result, _) in steps_of(done).items()}
    assert [step for step in results if results[step] != "skipped"] == [
        "device",
        "small",
        "ranks-small",
    ]
    assert "(emulated)" in done.stdout and "/s" not in done.stdout.replace("/tmp/small", "")
    shown = machine(f"{machine.bundle}/clustermark", "show", "/tmp/small/ranks-small.h5")
    assert "3 ranks" in shown.stdout


def test_one_gpu_is_not_shared_unasked_and_an_emulated_one_has_no_rates(machine):
    steps = steps_of(machine.gpu_check("ranks-small", "ranks-full", "pytorch"))
    assert steps["ranks-small"] == steps["ranks-full"]
    assert steps["ranks-small"][0] == "skipped" and "--share-device" in steps["ranks-small"][1]
    assert steps["pytorch"] == ("skipped", "an emulated GPU has no rates")


def test_wrappers_run_a_job(machine):
    done = machine(
        *(f"{machine.bundle}/mpirun", "--allow-run-as-root", "-np", 2),
        *(f"{machine.bundle}/clustermark", "run", "all_reduce", "size=1K", "cache=hot"),
        *("--samples", 1, "--warmup", 1, "--format", "json"),
        gpus=2,
    )
    (row,) = json.loads(done.stdout)
    assert (row["status"], row["ranks"], row["backend"]) == ("ok", 2, "cuda")


@pytest.mark.usefixtures("patient")
def test_bit_flips_on_the_second_gpu_fail_the_step_that_uses_it(machine, edit):
    first_case = "\n\n".join((SUITES / "ranks-small.yaml").read_text().split("\n\n")[:2])
    edit("share/gpu-check/ranks-small.yaml", first_case)
    done = machine.gpu_check("--small", "ranks-small", gpus=2, fault="bitflip:1")
    result, note = steps_of(done)["ranks-small"]
    assert (done.returncode, result) == (1, "FAILED") and " wrong: " in note


def test_deadline_ends_a_hang(machine):
    done = machine.gpu_check("--deadline=5", "ranks-small", gpus=2, fault="hang-collective:1")
    assert (done.returncode, steps_of(done)["ranks-small"][0]) == (1, "TIMED OUT")


def test_deadlines_add_up_to_less_than_8_minutes(machine):
    text = machine.gpu_check("--help").stdout
    grace = int(re.search(r"has (\d+) s to end", text)[1])
    deadlines = {step: int(s) for step, s in re.findall(r"^  (\S+) +(\d+) s$", text, re.M)}
    assert deadlines.keys() == steps_of(machine.gpu_check("device")).keys()
    assert (
        sum(s + grace for s in deadlines.values()) <= int(re.search(r"of (\d+) s", text)[1]) < 480
    )


def test_a_step_gets_the_time_that_the_others_leave(machine, edit):
    edit("share/gpu-check/small.yaml", tiny_suite(64))

    def deadline(*steps):
        return int(re.search(r"small, for at most (\d+) s", machine.gpu_check(*steps).stderr)[1])

    assert 130 < deadline("small", "memcheck", "pytorch") <= 475 - 35 - 55 - 3 * 3


def test_no_driver_fails(machine):
    done = machine.gpu_check(fault="no-driver")
    results = [result for result, _ in steps_of(done).values()]
    assert (done.returncode, results[0], set(results[1:])) == (1, "FAILED", {"skipped"})


def tiny_suite(sizes):
    case = {"workload": "stream", "op": "copy", "size": sizes, "cache": "hot"}
    return json.dumps({"samples": 1, "warmup": 1, "cases": [case]})


def test_skipped_case_is_no_pass(machine, edit):
    edit("share/gpu-check/small.yaml", tiny_suite([1, 64]))
    done = machine.gpu_check("small")
    result, note = steps_of(done)["small"]
    assert (done.returncode, result) == (1, "INCOMPLETE") and note.startswith("1 of 2")


@pytest.mark.parametrize(
    ("step", "report", "result"),
    [
        ("memcheck", "ERROR SUMMARY: 0 errors", "passed"),
        ("memcheck", "ERROR SUMMARY: 2 errors", "FAILED"),
        ("memcheck", "Error: Device not supported.\nERROR SUMMARY: 1 error", "skipped"),
        ("memcheck", "", "FAILED"),
        ("racecheck", "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)", "FAILED"),
    ],
)
def test_sanitizer_report_is_judged(machine, edit, step, report, result):
    edit("share/gpu-check/small.yaml", tiny_suite(64))
    write_script(
        machine.path("toolkit/bin/compute-sanitizer"),
        f"while [[ $1 == --* ]]; do [[ $1 != --log-file ]] || echo '{report}' >$2; shift 2; done\n"
        'exec "$@"',
    )
    assert steps_of(machine.gpu_check(step, settings=["CUDA_HOME=/toolkit"]))[step][0] == result


def test_old_glibc_is_named(machine, edit):
    edit("etc/platform", f"{os.uname().machine} 2.999\n")
    done = machine(f"{machine.bundle}/clustermark", "list")
    assert done.returncode == 2 and "needs glibc 2.999 or later" in done.stderr


@pytest.mark.parametrize(
    "folders",
    [
        ["lib64"] * 3,
        ["site/nvidia/cuda_runtime/lib", "site/nvidia/cublas/lib", "site/nvidia/nccl/lib"],
        ["site/nvidia/cu13/lib", "site/nvidia/cu13/lib", "site/nvidia/nccl/lib"],
    ],
    ids=["toolkit", "wheels-12", "wheels-13"],
)
def test_nvidia_libraries_are_found_and_ld_library_path_wins(machine, tmp_path, folders):
    top = f"/{tmp_path.name}"
    write_script(machine.path(f"{top}/bin/python3"), f"echo {top}/site")
    settings = (f"CUDA_HOME={top}", f"PATH={top}/bin:/usr/bin:/bin")
    unaided = ("-u", "LD_LIBRARY_PATH", *settings)
    assert "cannot find NVIDIA's" in steps_of(machine.gpu_check(settings=unaided))["device"][1]

    for name, folder in zip(("libcudart", "libcublasLt", "libnccl"), folders):
        machine.path(f"{top}/{folder}").mkdir(parents=True, exist_ok=True)
        shutil.copy(next(machine.stand_ins.glob(f"{name}.so.*")), machine.path(f"{top}/{folder}"))
    trace = (f"{machine.bundle}/libexec/launch", "env", "LD_TRACE_LOADED_OBJECTS=1", "clustermark")
    assert machine("env", *unaided, *trace).stdout.count(f"=> {top}/") == 3
    assert machine("env", *settings, *trace).stdout.count(f"=> {machine.stand_ins}/") == 3


@pytest.mark.parametrize("size", ["small", "full"])
def test_suites_cover_every_workload_implementation_and_type(emulate, emulator_build, size):
    def rows(*arguments):
        # Without a driver, a dry run plans for a GPU of full size.
        command = (emulator_build / "clustermark", *arguments, "--format", "json")
        done = emulate(*command, fault="no-driver", env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def plan(ranks, *what):
        return rows("run", *what, "--dry-run", "--backend", "cuda", "--ranks", ranks)

    def kinds(cases):
        runnable = (case for case in cases if case["status"] == "not_run")
        return {(case["workload"], case["impl"], case["params"].get("dtype")) for case in runnable}

    cases = plan(1, SUITES / f"{size}.yaml")
    for ranks in (2, 3, 16):
        cases += plan(ranks, SUITES / f"ranks-{size}.yaml")
    # A dry run's GPU is an H100.
    unfit = (c for c in cases if not re.search("capability|multiples? of 8", c["reason"] or ""))
    skipped = {(case["workload"], case["ranks"]) for case in unfit if case["status"] != "not_run"}
    assert skipped == {("hypercube", 3), ("congestion", 2), ("congestion", 3)}
    for workload in (entry for entry in rows("list") if entry["type"] == "workload"):
        types = [
            f"dtype={','.join(p['choices'])}" for p in workload["params"] if p["name"] == "dtype"
        ]
        for impl in (impl["name"] for impl in workload["impls"] if impl["backend"] == "cuda"):
            offered = kinds(plan(4, workload["name"], f"impl={impl}", *types))
            if workload["name"] in ("soak", "power_step") and impl != "cublaslt":
                continue  # These run `gemm`'s own steps.
            if workload["name"] == "pipeline" and impl != "cublaslt":
                assert not offered  # They lack the backward products.
                continue
            # At full size, one type stands for the many of all but cuBLASLt's product.
            few = size == "full" and (workload["name"], impl) != ("gemm", "cublaslt")
            assert offered and (offered & kinds(cases) if few else offered <= kinds(cases))


def test_aims_are_judged_from_the_rows_of_the_full_step(emulate, emulator_build, tmp_path):
    """The rows are a dry run's, as it prints them, with rates put in."""
    plan = ("run", SUITES / "full.yaml", "--dry-run", "--backend=cuda", "--format=json")
    lines = emulate(emulator_build / "clustermark", *plan, fault="no-driver").stdout.splitlines()
    flops = {"cublaslt": "8e14", "wgmma": "610000000000000.0", "mma": "3.2e15"}

    def measured(line):
        row = json.loads(line.strip("[], "))
        moved = "3e12" if row["workload"] == "stream" else "2.7e12"
        moved = "2.699e12" if row["workload"] == "adamw" else moved
        line = line.replace('"flops_per_s": null', f'"flops_per_s": {flops.get(row["impl"], 1e12)}')
        line = line.replace('"bytes_per_s": null', f'"bytes_per_s": {moved}')
        return line.replace('"not_run"', '"wrong"' if row["workload"] == "rope" else '"ok"')

    (tmp_path / "rows").write_text("\n".join(measured(line) for line in lines if "{" in line))
    text = " ".join(run(SUITES.parent / "aims", tmp_path / "rows").stdout.split())
    for wanted in (
        "gemm wgmma over cublaslt 0.762 0.950 MISSED",
        "batch 16, over gemm in fp16 4.000 3.500 met",
        "attention wgmma, TFLOP/s 610.000 600.000 met attention cudnn, TFLOP/s 1.000 attention mma",
        "softmax backward over stream's triad 0.900 0.900 met",
        "rope forward over stream's triad not run",
        "adamw over stream's triad 0.899 0.900 MISSED",
        "14 of the 16 aims",
    ):
        assert wanted in text
