"""CUDA plug-ins under `run`, on the emulated GPU."""

import re
import subprocess

from plugin_cases import SHAPES, TEMPLATES, assert_templates_pass, template_cases

FUNCTIONS = ("plugin", "check", "pack", "prepare", "run", "release")
# A plug-in in C that only passes the calls on, to a template whose names have been changed.
RELAY = """#include <clustermark/plugin.h>
CLUSTERMARK_PLUGIN({0}, CLUSTERMARK_CUDA);
const char *{0}_check(const void *, void *), *{0}_run(const void *, const void *);
const char *clustermark_check(const struct clustermark_{0} *p, struct clustermark_context *c)
{{ return {0}_check(p, c); }}
const char *clustermark_run(const struct clustermark_{0} *p, const struct clustermark_context *c)
{{ return {0}_run(p, c); }}
"""


def build_together(clustermark, names):
    """A library for each template, from one run of nvcc."""
    text = "#include <clustermark/plugin.h>\n#include <cuda_bf16.h>\n"
    for name in names:
        text += "".join(f"#define clustermark_{part} {name}_{part}\n" for part in FUNCTIONS)
        text += f'namespace {name}_space {{\n#include "{TEMPLATES / name}.cu"\n}}\n'
        text += "".join(f"#undef clustermark_{part}\n" for part in FUNCTIONS)
    (clustermark.folder / "all.cu").write_text(text)
    nvcc = re.search(r"^NVCC = (.+)", (clustermark.build / "Makefile").read_text(), re.MULTILINE)[1]
    shared = ["-shared", f"-I{clustermark.source}/include"]
    flags = "-cudart shared -Xcompiler -fPIC -arch=compute_80 -code=compute_80 -Werror all-warnings"
    how = {"cwd": clustermark.folder, "check": True, "text": True}
    subprocess.run([nvcc, *shared, *flags.split(), "all.cu", "-o", "liball.so"], **how)
    for name in names:
        link = ["-xc", "-", "-L.", "-lall", "-Wl,-rpath,$ORIGIN", "-o", f"{name}.so"]
        subprocess.run(["cc", *shared, "-fPIC", *link], input=RELAY.format(name), **how)


def test_every_template_passes(clustermark, on_gpus):
    build_together(clustermark, [name for name in SHAPES if name != "gemm"])
    cases = template_cases(lambda name: TEMPLATES / "gemm.cu" if name == "gemm" else f"{name}.so")
    suite = clustermark.suite(*cases, samples=1, warmup=0)
    assert_templates_pass(on_gpus(suite, ranks=1, arch="sm_80"), "cuda")


def test_a_kernel_serves_two_gpus_and_a_refused_launch_fails(clustermark, on_gpus):
    """It does not look for CUDA's error itself, and asks for too large a block when m is 3."""
    source = (TEMPLATES / "gemm.cu").read_text().replace("cudaGetLastError()", "cudaSuccess")
    source = source.replace("dim3(TILE, TILE)", "dim3(TILE, p->m == 3 ? 1024 : TILE)")
    (clustermark.folder / "mine.cu").write_text(source)
    sizes = {"impl": "mine.cu", "n": 9, "k": 21, "cache": "hot"}
    suite = clustermark.suite(
        {"workload": "gemm", **sizes, "m": [3, 5], "dtype": ["bf16", "fp32"]},
        {"workload": "pipelined_gemm", **sizes, "m": 17, "mode": ["all_gather", "reduce_scatter"]},
        {"workload": "gemm", **sizes, "m": 5, "impl": str(TEMPLATES / "gemm.c")},
        samples=1,
        warmup=0,
    )
    ran = on_gpus(suite, ranks=2, order="random")
    statuses = [row["status"] for row in ran.rows]
    assert statuses == ["failed", "ok", "skipped", "skipped", "ok", "ok", "skipped"], ran.err
    assert re.search(r"mine\.cu.*cudaErrorInvalid", ran.rows[0]["reason"])
    assert "needs the cpu back end" in ran.rows[-1]["reason"]
