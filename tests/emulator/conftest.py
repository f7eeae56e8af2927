"""Fixtures that run programs on the emulated GPU."""

import os
import subprocess
from pathlib import Path

import pytest
from cases import count_gpus
from folders import BUILD

HERE = Path(__file__).resolve().parent


@pytest.fixture(scope="session")
def emulator_build():
    """The build folder. Skips when the emulator is not built."""
    if not (BUILD / "tests/emulator/lib/libcudart.so").exists():
        pytest.skip("the emulator is not built: it needs a CUDA toolkit, libzstd and `make check`")
    return BUILD


@pytest.fixture(scope="session")
def built(emulator_build):
    """built("programs/kernels") is that file under BUILD/tests/emulator. Skips if it is absent."""

    def find(name):
        path = emulator_build / "tests/emulator" / name
        if not path.exists():
            pytest.skip(f"tests/emulator/{name} is not built: see configure's summary")
        return path

    return find


@pytest.fixture(scope="session")
def emulate(emulator_build):
    """emulate(program, argument, gpus=2, fault="slow:1") runs a command under `run`.

    Keywords other than `env` and `timeout` become options of `run`. The result is a
    CompletedProcess with stdout and stderr as text.
    """

    def run(*command, env=None, timeout=120, **options):
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("EMULATOR_") and name != "CUDA_VISIBLE_DEVICES"
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        return subprocess.run(
            [HERE / "run", *flags, *map(str, command)],
            env={**inherited, "CLUSTERMARK_BUILD_DIR": str(emulator_build), **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )

    return run


@pytest.fixture
def emulator(clustermark, emulator_build):
    """The words that put a command under the emulator."""
    clustermark.env["CLUSTERMARK_BUILD_DIR"] = str(emulator_build)
    clustermark.env.pop("CUDA_VISIBLE_DEVICES", None)

    def prefix(**options):
        flags = [f"--{name}={value}" for name, value in options.items()]
        return (clustermark.source / "tests/emulator/run", *flags)

    return prefix


@pytest.fixture
def on_gpus(clustermark, emulator):
    def run(*arguments, ranks, gpus=None, env=None, program="clustermark", **options):
        prefix = emulator(gpus=gpus or ranks, **options)
        how = {"ranks": ranks, "prefix": prefix, "env": env, "program": program}
        return clustermark.run(*arguments, backend="auto", **how)

    return run


@pytest.fixture
def on_any_gpus(clustermark, request):
    """The machine's own GPUs where it has enough, and otherwise emulated ones."""

    def run(*arguments, ranks, program="clustermark", **options):
        if count_gpus(clustermark) >= ranks:
            return clustermark.run(*arguments, backend="cuda", ranks=ranks, program=program)
        emulated = request.getfixturevalue("on_gpus")
        return emulated(*arguments, ranks=ranks, program=program, **options)

    return run
