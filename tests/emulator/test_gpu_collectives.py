"""The basic collectives' CUDA path: NCCL and its options, and MPI between GPUs."""

import functools
import json

import pytest
from builds import needs
from collective_cases import (
    BRIEF,
    REDUCING,
    SIZED,
    TAMPERED,
    check_rows,
    check_tampering_is_caught,
    check_verified_on,
    each_collective,
)


@pytest.fixture
def traced(clustermark, on_gpus):
    """Gives the outcome, and rank 0's calls of NCCL other than barriers."""

    def run(*cases, ranks=2, env=None, settings=BRIEF, **options):
        path = clustermark.folder / "calls"
        path.write_text("")
        env = {"EMULATOR_NCCL_CALLS": str(path), **(env or {})}
        outcome = on_gpus(clustermark.suite(*cases, **settings), ranks=ranks, env=env, **options)
        calls = [json.loads(line) for line in path.read_text().splitlines()]
        return outcome, [c for c in calls if c["rank"] == 0 and c["count"] != 1]

    return run


def case(workload, **params):
    return {"workload": workload, "size": "1K", "cache": "hot", **params}


def distinct(calls, *fields):
    return list(dict.fromkeys(tuple(call[field] for field in fields) for call in calls))


@pytest.mark.parametrize("ranks", [2, 3, 4, 5])
def test_each_is_verified_and_in_the_terms_of_nccl_tests(clustermark, on_gpus, ranks):
    order = "random" if ranks % 2 else "late"
    check_verified_on(clustermark, functools.partial(on_gpus, ranks=ranks, order=order), ranks)


def test_the_verifier_catches_a_missing_share_swapped_blocks_and_one_bit(clustermark, on_any_gpus):
    run = functools.partial(on_any_gpus, ranks=4)
    check_tampering_is_caught(clustermark, run, ["bf16", "uint8"])


@needs("NCCL", "2.28.3")
def test_nccl_gets_the_type_operator_and_root_that_were_asked_for(traced):
    types = {"fp8_e4m3": "float8e4m3", "fp8_e5m2": "float8e5m2", "fp16": "float16"}
    types |= {"bf16": "bfloat16", "fp64": "float64", "uint8": "uint8", "uint64": "uint64"}
    outcome, calls = traced(
        case("all_gather", dtype=list(types)),
        case("reduce", op="prod,max,min,avg,premulsum", root="last"),
        *(case(name) for name in ("all_to_all", "gather", "scatter")),
    )
    assert outcome.status == 0, outcome.err
    assert [t for n, t in distinct(calls, "call", "type") if n == "ncclAllGather"] == [
        *types.values()
    ]
    operators = ["product", "maximum", "minimum", "average", "premultiplied sum"]
    reductions = [call for call in calls if call["call"] == "ncclReduce"]
    assert distinct(reductions, "reduction", "root") == [(name, 1) for name in operators]
    assert distinct(calls, "call")[2:] == [("ncclAlltoAll",), ("ncclGather",), ("ncclScatter",)]


@pytest.mark.parametrize(
    "register",
    [
        pytest.param("local", marks=needs("NCCL", "2.19")),
        pytest.param("symmetric", marks=needs("NCCL", "2.27")),
    ],
)
def test_graphs_and_registered_buffers(traced, register):
    cases = each_collective([2], size=3003, cache="hot", register=register, graph=True)
    outcome, calls = traced(*cases, ranks=4, order="random")
    check_rows(outcome, SIZED)
    # Each case also makes one plain call first, to connect.
    assert distinct([call for call in calls if call["captured"]], "buffers") == [(register,)]
    assert sum(call["captured"] for call in calls) > len(calls) / 2


def test_each_graph_has_a_whole_sample_and_moves_on_through_the_buffers(traced):
    cases = case("all_reduce", graph=True, cache="cold"), {"workload": "barrier", "graph": True}
    outcome, calls = traced(*cases, settings={"samples": 3, "warmup": 1})
    check_rows(outcome, ["all_reduce", "barrier"])
    with outcome.file() as results:
        batch = results["cases/000000"].attrs["iterations_per_sample"]
    inputs = [call["input"] for call in calls if call["captured"]]
    assert len(inputs) == len(set(inputs)) == 2 + 3 * batch


@needs("NCCL", "2.24")
def test_each_algorithm_and_protocol_gets_a_communicator_of_its_own(traced):
    outcome, calls = traced(
        case("all_reduce", nccl_algo="tree,nvls,ring", nccl_proto="ll,auto", size="1K,2K"),
        case("all_gather", nccl_algo="tree"),
        case("all_reduce", nccl_algo="tree", op="max", register="local", graph=True),
        case("all_reduce", op="min"),
        env={"NCCL_PROTO": "LL128"},
    )
    statuses = ["ok"] * 4 + ["skipped"] * 4 + ["ok"] * 4 + ["skipped", "ok", "ok"]
    assert [row["status"] for row in outcome.rows] == statuses, outcome.err
    reason = "NCCL has no ncclAllReduce with nccl_algo=nvls and nccl_proto=ll here"
    assert outcome.rows[4]["reason"] == outcome.rows[5]["reason"] == reason
    # With auto the user's own setting holds, and it is back afterwards.
    assert [choice for _, *choice in distinct(calls, "comm", "algorithm", "protocol")] == [
        ["Tree", "LL"],
        ["Tree", "LL128"],
        ["Ring", "LL"],
        ["Ring", "LL128"],
        ["Tree", "LL128"],
        ["Ring", "LL128"],
    ]
    assert len(distinct(calls, "comm")) == 6


def test_groups_take_their_own_roots_choices_and_windows(traced):
    outcome, _ = traced(
        case("reduce", group=2, root="last", nccl_algo="ring", register="local"),
        case("all_to_allv", group=2, register="symmetric", graph=True),
        case("hypercube", group=2, comm="mpi"),
        {"workload": "barrier", "group": 2},
        ranks=4,
    )
    check_rows(outcome, ["reduce", "all_to_allv", "hypercube", "barrier"])
    assert [row["ranks"] for row in outcome.rows] == [2] * 8


def test_an_older_library_is_asked_only_for_what_it_has(traced):
    rooted = [case(name, root=1, in_place="false,true") for name in ("gather", "scatter")]
    outcome, calls = traced(
        case("all_gather", dtype="fp8_e4m3"),
        case("all_reduce", register="local,symmetric"),
        case("all_reduce", nccl_algo="nvls,tree"),
        case("all_to_all"),
        *rooted,
        ranks=3,
        env={"EMULATOR_NCCL_VERSION": "21805"},
    )
    assert [row["reason"].split(";")[0] for row in outcome.rows[:4]] == [
        "fp8 needs NCCL 2.24",
        "register=local needs NCCL 2.19",
        "register=symmetric needs NCCL 2.27",
        "being sure of this nccl_algo needs NCCL 2.24",
    ]
    assert [row["status"] for row in outcome.rows[4:]] == ["ok"] * 6
    assert {call["call"] for call in calls} == {"ncclAllReduce", "ncclSend", "ncclRecv"}


@needs("NCCL", "2.24")
def test_what_nccl_will_not_do_is_skipped_and_the_job_goes_on(traced):
    outcome, _ = traced(
        case("all_reduce", dtype="fp8_e5m2"),
        case("all_reduce", register="local"),
        case("all_reduce", register="symmetric", nccl_algo="ring"),
        case("all_reduce", comm="mpi", graph=True),
        case("all_gather", dtype="fp8_e5m2"),
        arch="sm_80",
        env={"NCCL_LOCAL_REGISTER": "0"},
    )
    parts = ["compute capability 9.0", "declined to register", "ignore nccl_algo", "comm=nccl"]
    assert all(part in row["reason"] for part, row in zip(parts, outcome.rows)), outcome.rows
    assert (outcome.rows[-1]["status"], outcome.status) == ("ok", 0)


def test_a_communicator_that_the_user_makes_non_blocking(traced):
    outcome, _ = traced(
        case("all_reduce", op="premulsum", nccl_algo="auto,tree", graph="false,true"),
        case("all_to_all", register="symmetric"),
        case("sendrecv"),
        env={"NCCL_COMM_BLOCKING": "0"},
    )
    check_rows(outcome, ["all_reduce", "all_to_all", "sendrecv"])


@pytest.mark.parametrize("aware", [False, True])
def test_mpi_between_gpus_is_labelled_by_the_way_that_it_takes(clustermark, on_gpus, aware):
    cases = [
        *each_collective([1], size=3003, comm="mpi"),
        *(case(name, op="sum,avg", dtype="bf16,int32", comm="mpi") for name in REDUCING),
        case("all_reduce", comm="staged,nccl"),
        {"workload": "barrier", "comm": "mpi"},
    ]
    env = {"AWARE_MPI": "1", "MOST_ELEMENTS": "500"} if aware else {}
    suite = clustermark.suite(*cases, **BRIEF)
    outcome = on_gpus(suite, "cache=hot", ranks=4, program=TAMPERED, env=env)
    check_rows(outcome, [*SIZED, "barrier"])
    with outcome.file() as results:
        for row, stored in zip(outcome.rows, results["cases"].values()):
            params = row["params"]
            native = params.get("op") != "avg" and params.get("dtype") != "bf16"
            mpi = "mpi_cuda" if aware and native and params["comm"] == "mpi" else "mpi_staged"
            assert row["impl"] == ("nccl" if params["comm"] == "nccl" else mpi), row
            assert ("impl=nccl" in stored.attrs["key"]) == (params["comm"] == "nccl")
            if row["status"] == "ok":
                assert stored.attrs["clock"] == ("device" if row["impl"] == "nccl" else "host")
    assert ("device pointers" in outcome.err) == aware and "given 0 device" not in outcome.err
