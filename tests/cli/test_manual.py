"""Every command in README.md and docs/ is run, here or by a named test, and every link leads on."""

import re
import subprocess
from pathlib import Path

import cases
import manual
import pytest
from manual_runs import Reader

# A pattern for the start of "PAGE: COMMAND", and the test that runs such a command.
ELSEWHERE = {
    r".*: \./quickstart$": "cli/test_quickstart.py::test_one_rank_for_each_gpu",
    r"docs/plugins.md: (cc|pkg-config|.*impl=\S*(\.c|\.so)\b)": (
        "cli/test_plugin_manual.py::test_the_first_plug_in_runs_outside_the_checkout"
    ),
    r"docs/plugins.md: .*impl=\S*\.cu\b": (
        "emulator/test_plugins_on_gpus.py::test_every_template_passes"
    ),
    r".*: make install": (
        "cli/test_build.py::test_an_installation_finds_its_files_after_being_moved"
    ),
    r".*: (git clone|\./quickstart build --prefix|make -C build install)": (
        "slurm/test_walkthrough.py::test_the_user_has_no_privileges_and_no_source"
    ),
    r".*: (make bundle|tar .*bundle|\S*/gpu-check)": (
        "emulator/test_bundle.py::test_small_check_passes"
    ),
    r".*: \./mpirun": "emulator/test_bundle.py::test_wrappers_run_a_job",
    r".*: tests/emulator/run": "emulator/test_product.py::test_every_workload_at_awkward_sizes",
    r".*: (tests/slurm/minicluster|salloc)": "slurm/test_walkthrough.py::test_checking_the_launch",
    r".*: module ": "cli/test_packaging.py::test_the_module_loads_and_unloads",
    r".*: source \S*bash-completion": "cli/test_packaging.py::test_bash_completes",
    r".*: man ": "cli/test_packaging.py::test_man_finds_the_page_and_sets_it_without_a_warning",
    r".*: make.* reference": "cli/test_packaging.py::test_make_reference_writes_them",
}
# Those that no test can run, and why.
NOT_RUN = {
    r".*: (\./quickstart test|make.* check|.*-m pytest)": "they start the tests: .ci/run does",
    r".*: (autoreconf|\S*/configure|make$|pip install)": "the build itself, which .ci/run does",
    r".*: \.ci/ports": "it fetches other toolchains and builds with them, for many minutes",
    r".*: make.* (bench|fuzz)|.* osu_allreduce ": "they measure speed or search, for minutes",
    r".*: (docker|enroot|apptainer|spack|srun .* apptainer) ": "see docs/packaging.md",
    r"docs/plugins.md: nvcc": "a library of one architecture's code, which only a GPU runs",
    r".*: (scontrol update|zcat)": "not ours, and only glue round a command that is run",
}
PYTHON_ELSEWHERE = {
    "docs/analysis.md": "analysis/test_library.py::test_the_manuals_example_runs",
    "docs/report.md": "analysis/test_plots.py::test_the_manuals_example_runs",
    "docs/scaling-analysis.md": "analysis/test_scaling.py::test_the_manuals_example_runs",
}

COMMANDS = [command for page in manual.PAGES for command in manual.commands(page)]


def matches(pattern, command):
    return re.match(pattern, f"{command.page}: {command}")


OURS = {
    f"{Path(command.page).stem}: {command}": command
    for command in COMMANDS
    if not any(matches(pattern, command) for pattern in (*ELSEWHERE, *NOT_RUN))
}


@pytest.fixture(scope="module")
def workloads(lasting_clustermark):
    return {entry["name"]: entry for entry in cases.workloads(lasting_clustermark)}


@pytest.mark.parametrize("name", OURS)
def test_a_command_runs(clustermark, workloads, monkeypatch, name):
    reader = Reader(clustermark, workloads, OURS[name])
    monkeypatch.chdir(reader.folder)
    reader.type(OURS[name].words)


@pytest.mark.parametrize(
    "line",
    [
        "clustermark run gemm rows=8",
        "srun --nodes=2 clustermark run all_reduce --sample 3",
        "sbatch check.sbatch --level 4",
        "clustermark report run.h5 --exports figures",
        "mpirun -np 2 another-program",
    ],
)
def test_a_wrong_command_is_caught(clustermark, workloads, monkeypatch, line):
    (words,) = manual.simple_commands(line)
    reader = Reader(clustermark, workloads, manual.Command("README.md", words, line))
    monkeypatch.chdir(reader.folder)
    with pytest.raises(AssertionError):
        reader.type(words)


def test_the_tables_name_real_tests_and_real_commands():
    assert len(OURS) > 80
    for test in (*ELSEWHERE.values(), *PYTHON_ELSEWHERE.values()):
        path, name = test.split("::")
        assert f"def {name}" in (manual.SOURCE / "tests" / path).read_text(), test
    patterns = (*ELSEWHERE, *NOT_RUN)
    assert [it for it in patterns if not any(matches(it, each) for each in COMMANDS)] == []


def test_the_shell_blocks_are_bash():
    for page in manual.PAGES:
        if script := "\n".join(manual.blocks(page, "sh", "bash")):
            checked = subprocess.run(["bash", "-n"], input=script, capture_output=True, text=True)
            assert checked.returncode == 0, (page, checked.stderr)


@pytest.mark.parametrize(
    "page",
    [it for it in manual.PAGES if manual.blocks(it, "python") and it not in PYTHON_ELSEWHERE],
)
def test_the_python_runs(clustermark, workloads, monkeypatch, page):
    code = "\n".join(manual.blocks(page, "python"))
    step = cases.awkward_case(workloads["train_step"], "cpu", every_choice=False)
    ran = clustermark.run(clustermark.suite(step))
    monkeypatch.chdir(clustermark.folder)
    for name in set(re.findall(r'"(\S+\.h5)"', code)):
        Path(name).symlink_to(ran.path)
    exec(f"import clustermark\n{code}", {})


def test_every_link_leads_somewhere():
    broken, count = [], 0
    for page in manual.PAGES:
        for link in manual.links(page):
            if "://" not in link:
                name, _, anchor = link.partition("#")
                target = Path(page).parent / name if name else Path(page)
                # An installed manual has only its own pages.
                exists = (manual.SOURCE / target).exists() and ".." not in target.parts
                count += 1
                if not exists or (anchor and anchor not in manual.anchors(target)):
                    broken.append(f"{page}: {link}")
    assert count > 100 and broken == []


def test_a_link_leads_to_every_page():
    linked = {Path(link.split("#")[0]).name for it in manual.PAGES for link in manual.links(it)}
    assert {Path(page).name for page in manual.PAGES[1:]} - linked == set()
