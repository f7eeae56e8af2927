"""The fabric's workloads on emulated GPUs, beyond what test_product.py does with every workload."""


def run(clustermark, on_gpus, *cases, **how):
    return on_gpus(clustermark.suite(*cases, samples=1, warmup=0), "cache=hot", **how)


def test_groups_odd_sizes_and_mpi_between_gpus(clustermark, on_gpus):
    both = {"comm": ["nccl", "mpi"]}
    halo = {"workload": "halo", "nx": 19, "ny": 15, "nz": 2, "width": 2}
    outcome = run(
        clustermark,
        on_gpus,
        {"workload": "all_reduce", "size": 64, "group": 2, **both},
        {"workload": "latency", "size": 1, **both},
        {"workload": "bandwidth", "size": 7, **both},
        {"workload": "incast", "size": 3, "root": 1, "comm": "mpi"},
        {"workload": "congestion", "load": "all_to_all", "load_size": 9, "comm": "mpi"},
        {**halo, "dtype": "fp32", "group": 2, **both},
        {**halo, "method": "datatype"},
        ranks=4,
        order="random",
    )
    *ran, datatype = outcome.rows
    assert {row["status"] for row in ran} == {"ok"}, outcome.err
    assert {row["impl"] for row in ran} == {"nccl", "mpi_staged"}
    assert [row["group"] for row in ran[:4]] == [0, 1, 0, 1]
    assert datatype["status"] == "skipped" and "an MPI that is CUDA-aware" in datatype["reason"]
    with outcome.file() as results:
        clocks = [results[f"cases/00000{case}"].attrs["clock"] for case in (2, 3)]
    assert clocks == ["device", "host"]


def test_a_gpu_that_flips_bits_spoils_only_its_own_teams(clustermark, on_gpus):
    outcome = run(
        clustermark,
        on_gpus,
        {"workload": "sendrecv", "size": 64, "group": 2},
        {"workload": "pair_scan", "size": 64},
        {"workload": "congestion", "load": "all_to_all", "load_size": 64},
        ranks=4,
        fault="bitflip:3",
    )
    assert [row["status"] for row in outcome.rows] == ["ok", "wrong", "wrong", "wrong"]
    assert outcome.rows[-1]["reason"].startswith("in the load: rank ")
    with outcome.file() as results:
        pairs = results["cases/000001/pairs"][:]
    assert list(pairs["status"] == b"wrong") == list(pairs["destination"] == 3)


def test_derived_datatypes_on_device_memory(clustermark, on_gpus):
    """This program's MPI says that it is CUDA-aware, and reaches the emulated GPU's memory."""
    halo = {"workload": "halo", "method": "datatype", "comm": "mpi", "nx": 5, "ny": 3, "width": 2}
    aware = {"program": "tests/cli/tampered", "env": {"AWARE_MPI": "1"}}
    outcome = run(clustermark, on_gpus, halo, ranks=2, **aware)
    assert [(row["impl"], row["status"]) for row in outcome.rows] == [("mpi_cuda", "ok")]
