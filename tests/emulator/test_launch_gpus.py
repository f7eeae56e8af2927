"""The launch checks on one node of emulated GPUs: binding, and NCCL's log."""

import json
import os
import re

import h5py
import pytest
from builds import needs
from machines import add_card, add_gpu, hwloc_settings, problems

BRIEF = ("cache=hot", "--samples=1", "--warmup=0")
DOCTOR = ("doctor", "--size=64", "--format=json")
CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def on_gpus(clustermark):
    """Each rank runs the script, with its number in RANK, and then the program."""
    if not (clustermark.build / "tests/emulator/lib/libnccl.so").exists():
        pytest.skip("the emulator is not built")
    clustermark.env["CLUSTERMARK_BUILD_DIR"] = str(clustermark.build)
    for name in [n for n in clustermark.env if n.startswith(("NCCL_", "CUDA_VISIBLE"))]:
        del clustermark.env[name]

    def run(*arguments, script="", ranks=2, gpus=2, env=None):
        prefix = (clustermark.source / "tests/emulator/run", "--gpus", gpus)
        script = f'RANK=${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}\n{script}\nexec "$@"'
        line = ("-c", script, "sh", clustermark.build / "clustermark", *arguments)
        return clustermark(*line, program="/bin/sh", prefix=prefix, ranks=ranks, env=env)

    return run


def test_an_argument_that_only_one_rank_has_is_shown_as_such(on_gpus):
    outcome = on_gpus(*DOCTOR, script='[ "$RANK" = 0 ] || set -- "$@" --nonsense')
    assert outcome.status == 2
    assert "as argument 4, rank 1 has '--nonsense' where rank 0 has nothing" in outcome.err


def test_gpus_are_matched_to_ranks_that_see_different_ones(on_gpus):
    """Rank 0's first choice is the only one that rank 1 sees."""
    views = "case $RANK in 0) SEEN=0,1 ;; 1) SEEN=0 ;; 2) SEEN=0,1,2 ;; esac"
    script = f"{views}\nexport CUDA_VISIBLE_DEVICES=$SEEN NCCL_NTHREADS=$((64 << RANK))"
    found = on_gpus(*DOCTOR, script=script, ranks=3, gpus=3).rows
    assert [row["pci"][5:7] for row in found["ranks"]] == ["27", "1B", "33"]
    assert "NCCL_NTHREADS differs between the ranks of a host" in problems(found)["setting"]["text"]


def test_doctor_shows_the_map_of_ranks_that_share_a_gpu(on_gpus):
    outcome = on_gpus("doctor", gpus=1)
    first, second = re.findall(r"^  \d +\S+ +(GPU-\w+)", outcome.out, re.MULTILINE)
    assert outcome.status == 2 and first == second
    assert "Start one rank for each GPU" in outcome.out and "would be refused" in outcome.out


def test_ranks_bind_near_their_gpus_or_are_warned_of(clustermark, on_gpus):
    cores = {}
    for cpu in CPUS:
        with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as siblings:
            cores.setdefault(siblings.read(), cpu)
    if len(cores) < 2:
        pytest.skip("it needs two cores")
    low, high = list(cores.values())[:2]
    plain = on_gpus(*DOCTOR).rows
    if "without hwloc" in plain["no_locality_reason"]:
        pytest.skip("built without hwloc")
    assert [(row["self_bound"], row["gpu_numa_node"]) for row in plain["ranks"]] == [(0, None)] * 2

    # Rank 0's GPU is on the second socket. Each shares a PCI switch with a card.
    first, second = (row["pci"] for row in plain["ranks"])
    machine = hwloc_settings(clustermark.folder / "machine.xml", [(low, second), (high, first)])
    sysfs = clustermark.folder / "sys"
    for pci, bridge, card in (
        (first, "0000:01:00.0", "mlx5_1"),
        (second, "0000:02:00.0", "mlx5_0"),
    ):
        add_gpu(sysfs, pci, f"pci0000:00/{bridge}")
        add_card(sysfs, card, f"pci0000:00/{bridge}/0000:f1:00.0")
    exports = "export " + " ".join(f"{name}='{value}'" for name, value in machine.items())

    def places(script):
        found = on_gpus(*DOCTOR, script=f"{exports}\n{script}").rows
        keys = ("cpus", "self_bound", "gpu_numa_node", "nic")
        return [tuple(row[key] for key in keys) for row in found["ranks"]], problems(found)

    assert places("") == ([(str(high), 1, 1, "mlx5_1"), (str(low), 1, 0, "mlx5_0")], {})
    rows, _ = places("export CLUSTERMARK_BIND=0")
    assert [row[:2] for row in rows] == [(plain["ranks"][0]["cpus"], 0)] * 2
    rows, found = places(f'set -- taskset -c $((RANK ? {high} : {low})) "$@"')
    assert [row[:2] for row in rows] == [(str(low), 0), (str(high), 0)]
    assert f"rank 0 runs on CPU {low}, but its GPU is on NUMA node 1" in found["far_gpu"]["text"]


def all_reduce(on_gpus, *more, **settings):
    line = ("run", "all_reduce", "size=64", *BRIEF, "--format=json", "-o", "out.h5", *more)
    outcome = on_gpus(*line, env={"EMULATOR_NET": "ib-denied", **settings})
    assert outcome.status == 0, outcome.err
    return outcome


def recorded_transport(clustermark):
    with h5py.File(clustermark.folder / "out.h5") as results:
        return json.loads(results["launches/0"].attrs["network"]).get("transport")


@pytest.mark.parametrize("version", ["21806", "22809"])
def test_unasked_only_nccls_warnings_get_through(clustermark, on_gpus, version):
    """Before 2.22, NCCL prints its version on standard output whenever it has a log."""
    outcome = all_reduce(on_gpus, EMULATOR_NCCL_VERSION=version)
    assert outcome.rows[0]["status"] == "ok" and recorded_transport(clustermark) == "Socket"
    assert outcome.err.count("NCCL WARN NET/IB : Unable to open device") == 2
    assert "NCCL INFO" not in outcome.err


def test_nccl_debug_warn_is_as_without_us(clustermark, on_gpus):
    outcome = all_reduce(on_gpus, NCCL_DEBUG="warn")
    assert outcome.out.count("NCCL WARN") == 2 and "NCCL INFO" not in outcome.out
    assert len(re.findall("^NCCL version 2", outcome.out, re.MULTILINE)) == 1
    assert "NCCL" not in outcome.err and recorded_transport(clustermark) == "Socket"


@needs("NCCL", "2.23")  # for NCCL_CONF_FILE
@pytest.mark.parametrize("subsystems", ["NET", "^INIT,COLL"])
def test_a_log_that_a_configuration_file_asks_for_is_written(clustermark, on_gpus, subsystems):
    config = clustermark.folder / "nccl.conf"
    config.write_text(
        f"NCCL_DEBUG=INFO\nNCCL_DEBUG_FILE=%%.%p.log\nNCCL_DEBUG_SUBSYS={subsystems}\n"
    )
    outcome = all_reduce(on_gpus, NCCL_CONF_FILE=str(config))
    assert outcome.rows and "NCCL" not in outcome.err
    logs = list(clustermark.folder.glob("%.*.log"))
    assert len(logs) == 2 and recorded_transport(clustermark) == "Socket"
    for log in logs:
        text = log.read_text()
        assert f":{log.name.split('.')[1]}:" in text
        assert "NCCL INFO NET/Socket : Using" in text and "NCCL WARN" in text


def test_nccl_is_not_started_for_a_run_that_does_not_use_it(clustermark, on_gpus):
    outcome = all_reduce(on_gpus, "comm=staged", EMULATOR_FAULT="hang-collective:1")
    assert outcome.rows[0]["status"] == "ok" and recorded_transport(clustermark) is None


def test_a_hang_in_the_first_message_leaves_what_was_found(on_gpus):
    settings = {"EMULATOR_NET": "ib-denied", "EMULATOR_FAULT": "hang-collective:1"}
    outcome = on_gpus("doctor", "--timeout=8", env=settings)
    assert outcome.status == 3 and "the job hangs" in outcome.err
    assert "NCCL's first message" in outcome.err and "NCCL WARN" in outcome.err
    assert "2 of nvml (gpu)" in outcome.out
