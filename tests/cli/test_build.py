"""The installed program, and the shape of the source."""

import graphlib
import os
import re
import subprocess


def test_an_installation_finds_its_files_after_being_moved(clustermark):
    staged, moved = clustermark.folder / "staged", clustermark.folder / "moved"
    install = ["make", "-C", clustermark.build, "install", f"DESTDIR={staged}"]
    subprocess.run(
        install, check=True, capture_output=True, env={**clustermark.env, "MAKEFLAGS": ""}
    )
    (program,) = staged.rglob("bin/clustermark")
    program.parent.parent.rename(moved)
    assert not list(moved.rglob("*.so*"))
    program = moved / "bin/clustermark"
    clustermark.env["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")  # the real cuBLASLt
    suite = clustermark("list", "quick", "--format", "json", program=program).rows
    assert suite["path"].startswith(str(moved))
    ran = clustermark.run("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples=1", program=program)
    assert clustermark("report", ran.path, program=program).status == 0
    assert ran.path.with_suffix(".html").exists()


def test_the_example_workload_compiles(clustermark):
    manual = (clustermark.source / "docs/adding-a-workload.md").read_text()
    (example,) = re.findall(r"```c\n(.*?)```", manual, re.DOTALL)
    check = [
        "cc",
        "-fsyntax-only",
        "-Wall",
        "-Werror",
        f"-I{clustermark.source}/include",
        "-xc",
        "-",
    ]
    compiled = subprocess.run(check, input=example, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stderr


def includes(source):
    for folder in ("include", "src", "kernels", "collectives"):
        for path in (source / folder).rglob("*"):
            if path.suffix in (".c", ".h", ".cu", ".cuh"):
                for header in re.findall(r'#include [<"](.+)[>"]', path.read_text()):
                    yield path.relative_to(source).as_posix(), header


def test_includes_point_one_way(clustermark):
    allowed = {
        "src/": ("src/",),
        "kernels/": ("kernels/", "collectives/"),
        "collectives/": ("collectives/",),
        "mpi.h": ("src/cluster/", "collectives/comm/mpi", "collectives/fabric/halo_types.c"),
        "hdf5.h": ("src/results/hdf5_",),
        "cudnn": ("kernels/attention/cudnn",),
        "cuda.h": ("kernels/tile_hopper.cuh",),
        "nccl.h": ("collectives/comm/nccl",),
        "cuda_": ("src/device/cuda.c", "collectives/comm/nccl", "collectives/comm/mpi_cuda.c"),
    }
    found = list(includes(clustermark.source))
    assert len(found) > 100
    for path, header in found:
        for start, users in allowed.items():
            assert not header.startswith(start) or path.startswith(users), (path, header)


def test_the_folders_of_collectives_form_no_cycle(clustermark):
    folders = graphlib.TopologicalSorter()
    for path, header in includes(clustermark.source):
        user, used = os.path.dirname(path), os.path.dirname(header)
        if used.startswith("collectives/") and used != user:
            folders.add(user, used)
    assert "collectives/parallel" in list(folders.static_order())


def test_the_folders_of_src_include_only_those_listed_before_them(clustermark):
    manual = (clustermark.source / "docs/architecture.md").read_text()
    order = re.findall(r"^  (\w+)/", manual.split("\nsrc/")[1].split("\nkernels/")[0], re.M)
    assert sorted(order) == sorted({c.parent.name for c in clustermark.source.glob("src/*/*.c")})
    backwards = {
        (path.split("/")[1], header.split("/")[1])
        for path, header in includes(clustermark.source)
        if header.startswith("src/")
        and order.index(header.split("/")[1]) > order.index(path.split("/")[1])
    }
    assert backwards == {("check", "cli"), ("judge", "cli")}
