"""A results file that has changed on the disk is refused, and gives no wrong figure."""

import h5py
import numpy as np
import pytest
from cases import FAULTY, seed_of
from verdicts import run_from

TINY = ("gemm", "m=1", "n=1", "k=1", "cache=hot")
SAMPLES = 7001


def flipped(whole, at):
    return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]


def test_a_changed_number_is_noticed_wherever_it_is_kept(clustermark):
    """In a table's chunk, an array's chunk, a small array's header, and an attribute."""
    outcome = clustermark.run(*TINY, "--samples", SAMPLES, "--warmup", 0)
    path, whole = outcome.path, outcome.path.read_bytes()
    with outcome.file() as results:
        assert results.id.get_create_plist().get_version()[0] == 3  # the superblock of HDF5 1.10
        case = results["cases/000000"]
        times = case["time_s"][()]
        assert times.shape == (1, SAMPLES) and (times > 0).all()
        assert np.median(times) == case["rank_median_s"][0]
        in_table = results["summary"].id.get_chunk_info(0).byte_offset
        in_array = case["time_s"].id.get_chunk_info(1).byte_offset
        header = h5py.h5o.get_info(case["rank_median_s"].id).addr
        in_header = whole.index(case["rank_median_s"][()].tobytes(), header)
        origin = results["launches/0"].attrs["clock_origin_unix_s"]

    assert "damaged" not in run_from(clustermark, path).err
    for at in (in_table, in_header, whole.index(origin.tobytes())):
        path.write_bytes(flipped(whole, at))
        done = run_from(clustermark, path)
        assert (done.status, done.out) == (2, "") and "is damaged: " in done.err

    path.write_bytes(flipped(whole, in_array))
    with h5py.File(path) as results, pytest.raises(OSError, match="read"):
        results["cases/000000/time_s"][()]


def test_a_heap_on_which_hdf5_loops_ends_the_reading(clustermark):
    path = clustermark.run(*TINY, "--samples", 1).path
    whole = path.read_bytes()
    first = whole.index(b"GCOL") + 16
    path.write_bytes(whole[:first] + bytes(16) + whole[first + 16 :])
    done = clustermark("show", path)
    assert done.status in (2, 3) and done.out == ""
    assert "is damaged: HDF5 never finishes reading /" in done.err


def test_only_a_text_file_is_taken_for_a_log(clustermark):
    for start, is_log in ((b"# nThread 1 nGpus 1\n", True), (b"\x89HDF\r\n", False), (b"", False)):
        (clustermark.folder / "given").write_bytes(start)
        done = clustermark("show", "given")
        assert done.status == 2 and ("'clustermark import' reads logs" in done.err) == is_log


def test_a_damaged_part_is_named_and_not_the_file_that_it_goes_to(clustermark):
    line = ("run", *TINY, f"seed=0,{seed_of('kill')}", "--samples=1", "--backend=cpu", "-o", "r.h5")
    clustermark(*line, program=FAULTY)
    (part,) = clustermark.folder.glob("r.h5.parts/case-*.h5")
    with h5py.File(part) as results:
        header = h5py.h5o.get_info(results["cases/000000/time_s"].id).addr
    part.write_bytes(flipped(part.read_bytes(), header + 16))
    done = clustermark(*line, "--resume")
    assert done.status == 3 and f"{part.name} is damaged" in done.err and part.exists()
