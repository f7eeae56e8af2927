"""NVIDIA's own kernels vouch for the interpreter, and the product stays within what they use."""

import json
import re
import subprocess

import pytest

WATCHED = re.compile(
    r"(?<![\w.$%])((?:w?mma|wgmma|tcgen05|(?:ld|st|mov)matrix|cp|mbarrier)\.[\w.:]+)([^;]*);"
)


def forms(ptx):
    """The tensor-core and asynchronous-copy forms in PTX, less what does not change results."""
    found = set()
    for mnemonic, operands in WATCHED.findall(re.sub(r"//.*|\.file.*", "", ptx)):
        name, *modifiers = mnemonic.replace("::cta", "").split(".")
        kept = [modifier for modifier in modifiers if not modifier.startswith("L2::")]
        if name == "ldmatrix":  # ptxas takes its modifiers in any order
            kept.sort()
        form = ".".join([name, *kept])
        if form.startswith(("cp.async.ca", "cp.async.cg")):
            _, _, size, *source_size = operands.split(",")
            form += f" {size.strip()}" + (" src-size" if source_size else "")
        found.add(form)
    return found


def embedded_forms(built, program):
    command = [built("programs/print_ptx"), program]
    ptx = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert ".entry" in ptx
    return forms(ptx)


@pytest.fixture(scope="module")
def vouched_forms(emulate, built, tmp_path_factory):
    """What CUTLASS's GEMMs execute on their way to the right answer."""
    counters = tmp_path_factory.mktemp("oracle") / "counters"
    for case in ["f16", "bf16"]:
        result = emulate(built("programs/oracle_cutlass"), case, arch="sm_80", counters=counters)
        assert (result.stdout, result.stderr) == ("ok\n", "")
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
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
    }


@pytest.mark.parametrize(
    "instruction",
    [
        "@%p1 cp.async.ca.shared.global [%r1], [%rd1], 4;",
        "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r1, %r2}, [%r3];",
        "{wgmma.fence.sync.aligned;}",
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
