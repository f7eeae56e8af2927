"""NVIDIA's own kernels vouch for the interpreter, and the product stays within what they use."""

import json
import re
import subprocess

import pytest

WATCHED = re.compile(
    r"(?<![\w.$%])((?:w?mma|wgmma|tcgen05|(?:ld|st|mov)matrix|cp|mbarrier)\.[\w.:]+)([^;]*);"
)
CUTE_CASES = [
    "mma",
    "wgmma-from-shared",
    "wgmma-from-registers",
    "matrix-moves",
    "tensor-copies",
    "pipeline",
    "conversions",
]


def wgmma_modes(operands):
    """Where A comes from, and the constants that negate and transpose A and B."""
    _, a, _, _, *constants = re.sub(r"{.*?}", "{}", operands, flags=re.DOTALL).split(",")
    return ["registers" if "{" in a else "shared", *map(str.strip, constants)]


def forms(ptx):
    """The tensor-core and asynchronous-copy forms in PTX, less what does not change results."""
    found = set()
    for mnemonic, operands in WATCHED.findall(re.sub(r"//.*|\.file.*", "", ptx)):
        name, *modifiers = mnemonic.replace("::cta", "").split(".")
        kept = [modifier for modifier in modifiers if not modifier.startswith("L2::")]
        if name in ("ldmatrix", "stmatrix"):  # ptxas takes their modifiers in any order
            kept.sort()
        form = ".".join([name, *kept])
        if form.startswith(("cp.async.ca", "cp.async.cg")):
            _, _, size, *source_size = operands.split(",")
            form += f" {size.strip()}" + (" src-size" if source_size else "")
        if form.startswith("wgmma.mma_async"):  # one loop of the interpreter serves every N
            form = " ".join([re.sub(r"m64n\d+", "m64nN", form), *wgmma_modes(operands)])
        found.add(form)
    return found


def embedded_forms(built, program):
    command = [built("programs/print_ptx"), program]
    ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert ".entry" in ptx
    return forms(ptx)


@pytest.fixture(scope="module")
def launches(emulate, built, tmp_path_factory):
    """The counters of CUTLASS's and CuTe's kernels on their way to the right answers."""
    counters = tmp_path_factory.mktemp("oracle") / "counters"
    for program, arch, cases in [
        ("oracle_cutlass", "sm_80", ["f16", "bf16"]),
        ("oracle_cute", "sm_90", CUTE_CASES),
    ]:
        for case in cases:
            result = emulate(built(f"programs/{program}"), case, arch=arch, counters=counters)
            assert (result.stdout, result.stderr) == ("ok\n", ""), case
    return [json.loads(line) for line in counters.read_text().splitlines()]


@pytest.fixture(scope="module")
def vouched_forms(launches):
    executed = forms("".join(f"{text};\n" for launch in launches for text in launch["forms"]))
    # A copy without a source size is one whose source size is the whole.
    return executed | {form.removesuffix(" src-size") for form in executed}


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("case", ["reduce", "scan", "sort"])
def test_cub(emulate, built, case, arch):
    result = emulate(built("programs/oracle_cub"), case, arch=arch)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_cutlass(vouched_forms):
    assert vouched_forms >= {
        "cp.async.cg.shared.global 16 src-size",
        "ldmatrix.aligned.b16.m8n8.shared.sync.x4",
        "ldmatrix.aligned.b16.m8n8.shared.sync.trans.x4",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
        "wgmma.mma_async.sync.aligned.m64nNk16.f32.bf16.bf16 shared 1 1 0 0",
        "wgmma.mma_async.sync.aligned.m64nNk16.f32.bf16.bf16 registers 1 1 1",
    }


def test_every_swizzle_is_vouched_for(launches):
    """A program's text does not show its swizzles, so the oracles use all that are modelled."""
    uses = ["load", "store", "A", "A transposed", "B", "B transposed"]
    modelled = {f"{use} {span}" for use in uses for span in [0, 32, 64, 128]}
    assert {swizzle for launch in launches for swizzle in launch["swizzles"]} == modelled


def test_a_multicast_is_counted_once(launches):
    """Two blocks load 64 x 320 elements of A each, and half as many of B."""
    (launch,) = [launch for launch in launches if "pipelined" in launch["kernel"]]
    assert launch["global_load_sectors"] == 3 * 64 * 320 * 2 // 32


@pytest.mark.parametrize(
    "instruction",
    [
        "@%p1 cp.async.ca.shared.global [%r1], [%rd1], 4;",
        "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r1], {%r2};",
        "{mbarrier.inval.shared.b64 [%r1];}",
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f1, %f2}, %rd1, %rd2, p, -1, 1, 0, 0;",
        "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {%r1, %r2}, %rd1, %rd2, p;",
    ],
)
def test_another_form_is_noticed(vouched_forms, instruction):
    assert forms(instruction) - vouched_forms


def test_forms_are_found_in_a_program(built):
    assert "cp.async.wait_group" in embedded_forms(built, built("programs/kernels"))


def test_product_uses_only_vouched_forms(built, emulator_build, vouched_forms):
    product = emulator_build / "clustermark"
    if not product.exists():
        pytest.skip("clustermark is not built")
    assert embedded_forms(built, product) - vouched_forms == set()
