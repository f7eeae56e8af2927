"""Launches on a Slurm cluster that must be refused, accepted or warned of."""

import json
import re

import h5py
import pytest
from machines import add_card, problems

BRIEF = ("--samples=1", "--warmup=0")
GEMM = ("run", "gemm", "m=8", "n=8", "k=8", "cache=hot", *BRIEF)
ALL_REDUCE = ("run", "all_reduce", "size=64", "cache=hot", *BRIEF)
DOCTOR = ("doctor", "--size=64", "--format=json")
TWO_BY_TWO = ("--nodes=2", "--ntasks-per-node=2")
CGROUP = 'export EMULATOR_CGROUP="$CUDA_VISIBLE_DEVICES" CUDA_VISIBLE_DEVICES=0'

on_both = pytest.mark.parametrize("backend", ["cpu", "cuda"])


def after(script):
    """Each rank runs the script, and then the words that follow."""
    return ("sh", "-c", f'{script}\nexec "$@"', "sh")


def refusal(cluster, done):
    """The one thing that the program said. It must have left no file."""
    said = [line for line in done.stderr.splitlines() if line.startswith("clustermark: ")]
    assert done.returncode == 2 and len(said) == 1, done.stderr
    assert "MPI_Init" not in done.stderr and not list(cluster.folder.glob("*.h5*"))
    return said[0]


def report(done, status=0):
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("backend", "mpi"), [("cpu", "none"), ("cuda", "pmi2")])
def test_tasks_that_would_each_run_alone_are_refused(cluster, backend, mpi):
    done = cluster(
        *cluster.on(backend), "srun", f"--mpi={mpi}", *TWO_BY_TWO, cluster.program, *GEMM
    )
    said = refusal(cluster, done)
    assert "srun started 4 tasks" in said and "world has 1 rank" in said and "--mpi=pmix" in said


def test_another_librarys_mpirun_is_refused_inside_a_job(cluster):
    """Hydra starts its ranks inside a step of its own, and tells them of PMI only."""
    hydra = after('export PMI_SIZE=3 PMI_RANK="$SLURM_PROCID" MPI_LOCALNRANKS=1')
    done = cluster("srun", "--mpi=none", "--nodes=3", *hydra, cluster.program, *DOCTOR)
    assert re.search("Hydra .* started 3 tasks .* world has 1 rank", refusal(cluster, done))
    found = report(done, 2)
    assert (found["tasks"], found["world"]) == (3, 1)
    assert problems(found)["refused"]["remedy"] == "Use the mpirun that belongs to that library"


def test_fewer_ranks_than_the_allocation_has_are_fine(cluster):
    launchers = {"": 1, "srun --mpi=none -N1 -n1": 1, "srun -N1 -n2": 2, "mpirun -np 5": 5}
    script = cluster.folder / "job"
    script.write_text(
        "#!/bin/sh -e\n"
        + "".join(
            f"{launcher} {cluster.program} {' '.join(GEMM)} -o {i}.h5\n"
            for i, launcher in enumerate(launchers)
        )
    )
    assert (
        cluster("sbatch", "--nodes=2", "--ntasks-per-node=4", "-o", "log", script).returncode == 0
    )
    cluster.wait_for_jobs()
    for i, ranks in enumerate(launchers.values()):
        assert (cluster.folder / f"{i}.h5").exists(), (cluster.folder / "log").read_text()
        with h5py.File(cluster.folder / f"{i}.h5") as results:
            assert len(results["launches/0/ranks"]) == ranks


@on_both
def test_ranks_given_different_arguments_are_refused(cluster, backend):
    own_file = after('set -- "$@" -o "$(hostname).h5"')
    line = ("srun", "--nodelist=node[1-3]", "--ntasks-per-node=2", *own_file, cluster.program)
    said = refusal(cluster, cluster(*cluster.on(backend), *line, *GEMM))
    assert "4 of the 6 ranks, on node[2-3]" in said
    assert "rank 2 has 'node2.h5' where rank 0 has 'node1.h5'" in said


@pytest.mark.parametrize(
    "line",
    [
        ("srun", *TWO_BY_TWO, "--gpus-per-node=2"),
        ("srun", *TWO_BY_TWO, "--gpus-per-task=1"),
        ("srun", *TWO_BY_TWO, "--gpus-per-task=1", *after(CGROUP)),
        ("salloc", *TWO_BY_TWO, "--gpus-per-node=2", "mpirun"),
    ],
    ids=["per-node", "per-task", "cgroup", "mpirun"],
)
def test_each_rank_gets_its_own_gpu(cluster, line):
    found = report(cluster(*cluster.on("cuda"), *line, cluster.program, *DOCTOR))
    assert (found["backend"], found["nodes"]) == ("cuda", 2)
    assert len({row["uuid"] for row in found["ranks"]}) == 4
    assert [meter["ranks"] for meter in found["meters"]] == ["0", "1", "2", "3"]
    assert (found["message"]["status"], found["message"]["rings"]) == ("ok", 2)
    # NCCL cannot reach a GPU that the rank does not see.
    assert set(problems(found)) == ({"hidden_gpus"} if "--gpus-per-task=1" in line else set())


@pytest.mark.parametrize(
    ("line", "hosts", "remedy"),
    [
        (("srun", "--gpus-per-node=1"), "node[1-2]", "--gpus-per-node=2, or start fewer ranks"),
        (("salloc", "--gpus-per-task=1", "mpirun"), "node[1-2]", "With --gpus-per-task, mpirun's"),
        (
            (
                "srun",
                "--gpus-per-node=2",
                *after("[ $(hostname) = node1 ] || export EMULATOR_CGROUP=1"),
            ),
            "node2",
            "--gpus-per-node with no --gpu-bind",
        ),
    ],
    ids=["too-few", "mpirun", "cgroup"],
)
def test_ranks_that_would_share_a_gpu_are_refused(cluster, line, hosts, remedy):
    line = (line[0], "--nodelist=node[1-2]", "--ntasks-per-node=2", *line[1:])
    said = refusal(cluster, cluster(*cluster.on("cuda"), *line, cluster.program, *GEMM))
    assert f"on {hosts}: 2 ranks see 1 GPU, so local ranks 0 and 1 would share GPU-" in said
    assert remedy in said


def test_ranks_that_see_other_jobs_gpus_are_warned_of(cluster):
    line = ("srun", "-N1", "--ntasks=2", "--gpus-per-node=1", "--gpu-bind=none", cluster.program)
    found = report(cluster(*cluster.on("cuda"), *line, *DOCTOR), 1)
    assert "see 2 GPUs, but Slurm gave them 1" in problems(found)["foreign_gpus"]["text"]


def test_a_job_with_gpus_that_cannot_be_used_is_refused(cluster):
    broken = after("[ $(hostname) = node1 ] || export EMULATOR_FAULT=no-driver")
    line = ("srun", "--nodelist=node[1-3]", "--gpus-per-node=1", *broken, cluster.program)
    said = refusal(cluster, cluster(*cluster.on("cuda"), *line, *GEMM))
    assert "on node[2-3]: the job has GPUs" in said and "--backend cpu" in said


def test_sockets_on_nodes_with_fast_cards_cannot_be_missed(cluster, clustermark):
    add_card(cluster.folder / "sys", "mlx5_0")
    config = cluster.folder / "nccl.conf"
    config.write_text("# Ours\nNCCL_IB_DISABLE=1\nNCCL_API_TOKEN=hush\n")
    line = ("srun", "--nodelist=node[1-2]", "--gpus-per-node=1", cluster.program, *ALL_REDUCE)
    settings = {"EMULATOR_NET": "ib", "NCCL_CONF_FILE": str(config)}
    done = cluster(*cluster.on("cuda"), *line, "-o", "tcp.h5", env=settings)
    assert done.returncode == 0, done.stderr
    assert clustermark("report", "tcp.h5").status == 0
    page = (cluster.folder / "tcp.html").read_text()
    for text in (done.stderr, done.stdout, clustermark("show", "tcp.h5").out, page):
        assert "on node[1-2]: NCCL uses TCP sockets" in text and "Unset NCCL_IB_DISABLE" in text
    assert done.stderr.index("WARNING") < done.stderr.index("all_reduce")

    assert b"hush" not in (cluster.folder / "tcp.h5").read_bytes()
    with h5py.File(cluster.folder / "tcp.h5") as results:
        launch = results["launches/0"]
        network = json.loads(launch.attrs["network"])
        assert list(launch["ranks"]["network"]) == [b"Socket"] * 2
        assert not [name for name in launch["environment"]["name"] if b"DEBUG" in name]
    assert (network["transport"], network["gpu_direct"]) == ("Socket", False)
    assert network["config_files"][str(config)] == {"NCCL_IB_DISABLE": "1"}


@pytest.mark.parametrize(
    ("kind", "card", "chosen", "warned"),
    [
        ("ib", {}, {"transport": "IB", "gpu_direct": True, "plugin": None}, {}),
        ("ib-no-gdr", {}, {"gpu_direct": False}, {"gpu_direct": "nvidia-peermem"}),
        (
            "none",
            {"gbit": 0},
            {"transport": "Socket"},
            {"sockets": "No RDMA port is up", "port_down": "cable"},
        ),
        ("none", {"vendor": "0x1d0f"}, {"plugin": None}, {"sockets": "aws-ofi-nccl"}),
        ("ofi:tcp", {}, {"plugin": "AWS Libfabric (v10)"}, {"sockets": "FI_PROVIDER"}),
    ],
    ids=["infiniband", "no-gpu-direct", "port-down", "no-plug-in", "plug-in-on-tcp"],
)
def test_the_network_that_nccl_chose(cluster, kind, card, chosen, warned):
    add_card(cluster.folder / "sys", "card0", **card)
    line = ("srun", "--nodes=2", "--gpus-per-node=1", cluster.program, *DOCTOR)
    done = cluster(*cluster.on("cuda"), *line, env={"EMULATOR_NET": kind})
    found = report(done, 1 if "sockets" in warned else 0)
    assert found["network"].items() >= chosen.items()
    assert set(problems(found)) == set(warned)
    assert all(remedy in problems(found)[name]["remedy"] for name, remedy in warned.items())


ODD_HOSTS = """
export NCCL_IB_HCA="mlx5_$SLURM_LOCALID" NCCL_DEBUG_FILE="$(hostname).log"
export UCX_TLS=rc UCX_ID="$(hostname)"
case $(hostname):$SLURM_LOCALID in
node1:*) export EMULATOR_DRIVER=570.1; set -- setarch --uname-2.6 "$@" ;;
node2:*) export EMULATOR_NCCL_VERSION=22705 NCCL_ALGO=Tree; unset UCX_TLS ;;
node3:1) export EMULATOR_POWER_LIMIT=500 ;;
node4:*) export EMULATOR_ARCH=sm_80 EMULATOR_POWER_LIMIT=700 EMULATOR_NET=ib NCCL_ALGO=Tree ;;
esac
"""


@on_both
def test_hosts_that_differ_are_named(cluster, backend):
    """Rank 0's host is one of them, and each rank's having its own card is no difference."""
    line = ("srun", "--nodes=4", "--ntasks-per-node=2", *after(ODD_HOSTS), cluster.program)
    done = cluster(*cluster.on(backend), *line, *ALL_REDUCE, "-o", "odd.h5")
    assert done.returncode == 0, done.stderr
    with h5py.File(cluster.folder / "odd.h5") as results:
        rows = results["launches/0/warnings"][:]
    rows = [row for row in rows if row["kind"] not in (b"shared_core", b"one_cpu")]
    named = {row["text"].decode().split(": ", 1)[1]: row["hosts"].decode() for row in rows}
    expected = {
        r"the kernel is 2\.6\.\S+, but \S+ on the other 3 hosts": "node1",
        "UCX_TLS is unset, but 'rc' on the other 3 hosts": "node2",
        "NCCL_ALGO is 'Tree', but unset on the other 2 hosts": "node[2,4]",
        "UCX_ID is 'node2' on node2, 'node3' on node3, .*, but 'node1' on node1": "node[2-4]",
    }
    if backend == "cuda":
        expected |= {
            "the GPU driver is 570.1, but 580.00.00 on the other 3 hosts": "node1",
            r"the nccl library is 2\.27\.5, but .*": "node2",
            "the GPU's power limit is 500 W and 700 W, but 700 W on the other 3 hosts": "node3",
            "the GPU model is NVIDIA A100 .*, but NVIDIA H100 .*": "node4",
            "NCCL's network is IB, but Socket on the other 3 hosts": "node4",
        }
    assert len(named) == len(expected), named
    for pattern, hosts in expected.items():
        (text,) = [text for text in named if re.fullmatch(pattern, text)]
        assert named[text] == hosts and f"warning: on {hosts}: {text}" in done.stderr


def test_rank_0s_host_is_the_odd_one_among_hosts_that_are_alike(cluster):
    odd = after("[ $(hostname) != node1 ] || export FI_MR_CACHE_MAX_COUNT=0")
    found = report(cluster("srun", "--nodes=4", *odd, cluster.program, *DOCTOR))
    (problem,) = problems(found).values()
    assert (
        problem["text"] == "on node1: FI_MR_CACHE_MAX_COUNT is '0', but unset on the other 3 hosts"
    )


def test_doctor_for_people_on_uneven_nodes(cluster):
    add_card(cluster.folder / "good", "mlx5_0")
    add_card(cluster.folder / "slow", "mlx5_0", gbit=100)
    hosts = after(
        'export CLUSTERMARK_SYSFS=good SLURM_TOPOLOGY_ADDR="top.leaf.$(hostname)"\n'
        "[ $(hostname) != node3 ] || export CLUSTERMARK_SYSFS=slow"
    )
    line = ("srun", "--nodelist=node[1-3]", "--ntasks=4", *hosts, cluster.program)
    done = cluster(*line, "doctor", "--size=1K")
    assert done.returncode == 0, done.stderr
    assert max(map(len, done.stdout.splitlines())) <= 100
    assert re.findall(r"^  (\d) +(node\d) .* top\.leaf$", done.stdout, re.MULTILINE) == [
        ("0", "node1"),
        ("1", "node1"),
        ("2", "node2"),
        ("3", "node3"),
    ]
    words = " ".join(done.stdout.split())
    assert "4 on 3 nodes, from srun; the cpu back end" in words
    assert "on node3: the set of fast cards is 1 RDMA at 100 Gb/s, but 1 RDMA at 400" in words
    assert "1.00 KiB from each rank to the next node, by mpi: arrived intact" in words
    assert not list(cluster.folder.glob("*.h5*"))


def test_doctor_names_the_rank_whose_message_arrives_changed(cluster):
    line = ("srun", "--nodelist=node[1-2]", "--ntasks-per-node=2", "--gpus-per-node=2")
    fault = {"EMULATOR_FAULT": "bitflip:1@node2"}
    found = report(cluster(*cluster.on("cuda"), *line, cluster.program, *DOCTOR, env=fault), 1)
    assert found["message"]["status"] == "wrong" and found["message"]["time_s"] is None
    assert re.search("rank [13] on node", problems(found)["message"]["text"])
