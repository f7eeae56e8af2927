"""The help, what is generated from it, completion in a real bash, and the module file."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

GENERATED = ("docs/parameters.md", "packaging/clustermark.1", "packaging/completion-table.bash")
TAB, ALL = "\t", "\x1b*"  # Readline completes; or it inserts every completion.
MODULE_SYSTEMS = {
    "MODULES_CMD": "/usr/lib/*/modulecmd.tcl",
    "LMOD_CMD": "/usr/share/lmod/lmod/libexec/lmod",
}
# Gives the list of a build without CUDA, and keeps each help that it passes on.
WRAPPER = """#!/bin/sh
[ "$1 $2" != "list --format" ] || exec cat list.json
[ -e "$1.help" ] || "{program}" "$@" >"$1.help"
cat "./$1.help"
"""


def make(clustermark, *words):
    env = {**clustermark.env, "MAKEFLAGS": ""}
    subprocess.run(["make", "-sC", clustermark.build, *words], check=True, env=env)


@pytest.fixture(scope="module")
def prefix(lasting_clustermark):
    prefix = lasting_clustermark.folder / "prefix"
    make(lasting_clustermark, "install-data", f"prefix={prefix}")
    return prefix


@pytest.fixture(scope="module")
def generate(lasting_clustermark):
    """From a `list`, the files that differ from those committed."""
    clustermark, folder = lasting_clustermark, lasting_clustermark.folder
    (folder / "program").write_text(WRAPPER.format(program=clustermark.build / "clustermark"))
    (folder / "program").chmod(0o755)

    def stale(listed):
        (folder / "list.json").write_text(json.dumps(listed))
        script = clustermark.source / "packaging/generate.py"
        line = [sys.executable, "-B", script, "program", clustermark.source, folder]
        subprocess.run(line, check=True, cwd=folder, env=clustermark.env)
        roots = (folder, clustermark.source)
        return [it for it in GENERATED if len({(root / it).read_bytes() for root in roots}) > 1]

    return stale


def test_the_generated_files_are_current_with_or_without_cuda(lasting_clustermark, generate):
    listed = lasting_clustermark("list", "--format", "json").rows
    assert generate(listed) == [], "run `make reference`, and commit what it changes"
    for entry in listed:
        entry["impls"] = [it for it in entry.get("impls", []) if it["backend"] == "cpu"]
    assert generate(listed) == []
    listed[0]["params"][-1]["min"] = 2
    listed[0]["summary"] = "another"
    listed[0]["params"][1]["choices"].pop()
    assert generate(listed) == list(GENERATED)


def test_make_reference_writes_them(clustermark):
    make(clustermark, "reference", f"REFERENCE_DIR={clustermark.folder}")
    for name in GENERATED:
        assert (clustermark.folder / name).read_bytes() == (clustermark.source / name).read_bytes()


def test_every_page_is_installed(clustermark, prefix):
    installed = {it.name for it in (prefix / "share/doc/clustermark/docs").iterdir()}
    assert installed == {it.name for it in (clustermark.source / "docs").iterdir()} - {
        "Makefile.am"
    }


def test_every_help_has_one_layout_in_100_columns(lasting_clustermark, generate):
    listed = lasting_clustermark("list", "--format", "json").rows
    generate(listed)
    helps = {path.stem: path.read_text() for path in lasting_clustermark.folder.glob("[a-z]*.help")}
    assert {"run", "perf", "trace"} < set(helps)
    for name, text in helps.items():
        usage, _, options = text.split("\n\n")
        assert usage.startswith(f"usage: clustermark {name} ")
        assert re.fullmatch(r"((  -.{24}  | {29}|  -.*\n {29})\S.*\n)+", options), name
    for name in ("perf", "trace", "show"):
        assert lasting_clustermark("help", name).out == helps[name]
    lists = [lasting_clustermark("list", it["name"]).out for it in listed if "params" in it]
    assert [
        line for text in (*helps.values(), *lists) for line in text.split("\n") if line[100:]
    ] == []


def test_list_gives_ranges_that_the_parser_keeps_to(clustermark):
    assert "1 to 1024; default 4" in clustermark("list", "pair_scan").out
    params = {it["name"]: it for it in clustermark("list", "moe", "--format=json").rows["params"]}
    for name in ("experts", "skew", "tokens"):
        least, most = params[name]["min"], params[name]["max"]
        for value in (least - 1, *([most + 1] if most else [])):
            assert (
                f"{name}={value}: must be"
                in clustermark("run", "moe", f"{name}={value}", "--dry-run").err
            )
        for value in (least, *([most] if most else [])):
            assert "must be" not in clustermark("run", "moe", f"{name}={value}", "--dry-run").err


@pytest.mark.optional
def test_man_finds_the_page_and_sets_it_without_a_warning(prefix):
    if not shutil.which("man"):
        pytest.skip("there is no man")
    env = {"PATH": os.environ["PATH"], "MANPATH": str(prefix / "share/man"), "MANWIDTH": "100"}
    shown = subprocess.run(
        ["man", "--warnings", "clustermark"], env=env, capture_output=True, text=True
    )
    assert shown.stderr == "" and max(map(len, shown.stdout.splitlines())) <= 100
    for text in ("--max-events N", "-b, --minbytes", "inference_step", "CLUSTERMARK_PYTHON"):
        assert text in shown.stdout


# The keys typed after `clustermark `, and the arguments that result. A + shows where a blank came.
TYPED = [
    (f"sca{TAB}+", "scaling +"),
    (f"--v{TAB}", "--version"),
    (f"help tr{TAB}", "help trace"),
    (f"run quant{TAB}", "run quant_gemm"),
    (f"run gemm-{TAB}", "run gemm-search"),
    (f"run own{TAB}", "run own.yaml"),
    (f"run --dry{TAB} --backend cu{TAB} qui{TAB}", "run --dry-run --backend cuda quick"),
    (f"run --label 'a b' gemm dt{TAB}mx{TAB}+", "run --label a b gemm dtype=mxfp8 +"),
    (f"run gemm m=8..64:x2 trans={ALL}", "run gemm m=8..64:x2 trans=nn nt tn tt"),
    (f"run gemm dtype=bf16,nv{TAB}", "run gemm dtype=bf16,nvfp4"),
    (f"run gemm impl=wg{TAB} impl=./mi{TAB}", "run gemm impl=wgmma impl=./mine.cu"),
    (f"run gemm m={TAB}+", "run gemm m=+"),
    (f"run gemm --format=j{TAB}", "run gemm --format=json"),
    (f"run gemm --samples {TAB}+", "run gemm --samples +"),
    (f"run all_reduce group=ra{TAB} tra{TAB}", "run all_reduce group=rail tra"),
    (f"run train_step model=llama3.1-7{TAB}", "run train_step model=llama3.1-70b"),
    (f"run collectives nccl_p{TAB}s{TAB}", "run collectives nccl_proto=simple"),
    (f"run own.yaml top{TAB}2", "run own.yaml top_k=2"),
    (f"submit scaling -o s{TAB} -- --no{TAB}", "submit scaling -o study/ -- --no"),
    (f"check --criteria h1{TAB} lin{TAB}r{TAB}", "check --criteria h100-8 links=rail"),
    (f"check --from sa{TAB}", "check --from saved run.h5"),
    (f"judge --template sw{TAB}", "judge --template swiglu"),
    (f"judge m{TAB} dty{TAB}tf{TAB}", "judge mine.cu dtype=tf32"),
    (f"perf alltoallv{TAB} -d bf{TAB} --minb{TAB}", "perf alltoallv -d bfloat16 --minbytes"),
    (f"compare sa{TAB} --format m{TAB}", "compare saved run.h5 --format markdown"),
    (f"scaling st{TAB} --table fi{TAB}", "scaling study/ --table fits"),
    (f"report --export-format {ALL}", "report --export-format pdf svg"),
    (f"run gemm dt --force{chr(2) * 8}{TAB}int8", "run gemm dtype=int8 --force"),
]


def test_bash_completes(clustermark, prefix):
    (clustermark.folder / "study").mkdir()
    for name in ("own.yaml", "mine.cu", "saved run.h5"):
        (clustermark.folder / name).touch()
    script = prefix / "share/bash-completion/completions/clustermark.bash"
    # From a function, as bash-completion loads it.
    keys = f'load() {{ source {script}; }}; load; set -u; clustermark() {{ echo "$*"; }}\n'
    keys += "".join(f"clustermark {typed}\n" for typed, _ in TYPED)
    env = {
        "PATH": os.environ["PATH"],
        "INPUTRC": os.devnull,
        "HISTFILE": os.devnull,
        "TERM": "dumb",
    }
    shell = subprocess.run(
        ["bash", "--norc", "-i"],
        input=keys,
        cwd=clustermark.folder,
        env=env,
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    assert shell.stdout.splitlines() == [words for _, words in TYPED], shell.stderr


def test_the_module_file_has_the_prefix(clustermark, prefix):
    (module,) = prefix.glob("share/modulefiles/clustermark/*")
    assert module.name == clustermark("--version").out.split()[1]
    assert f"prepend-path PATH {{{prefix}/bin}}" in module.read_text()
    assert "@" not in module.read_text().replace(str(prefix), "")


@pytest.mark.optional
@pytest.mark.parametrize("system", MODULE_SYSTEMS)
def test_the_module_loads_and_unloads(prefix, tmp_path, system):
    program = os.environ.get(system) or next(Path("/").glob(MODULE_SYSTEMS[system][1:]), None)
    if not program:
        pytest.skip(f"{system} is not set")
    script = f"""module() {{ eval "$({"tclsh " * (system == "MODULES_CMD")}{program} bash "$@")"; }}
        show() {{ echo "$PATH ${{MANPATH-}} ${{PKG_CONFIG_PATH-}} ${{CLUSTERMARK_ROOT-}}"; }}
        module use {prefix}/share/modulefiles && module load clustermark && show
        module help clustermark; module unload clustermark && show"""
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)}
    done = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)
    loaded, unloaded = (line.split() for line in done.stdout.splitlines())
    assert loaded[0] == f"{prefix}/bin:/usr/bin:/bin" and unloaded == ["/usr/bin:/bin"]
    assert loaded[1].split(":")[:2] == [f"{prefix}/share/man", ""]
    assert loaded[2:] == [f"{prefix}/share/pkgconfig", str(prefix)]
    assert f"source {prefix}/share/bash-completion" in done.stderr


def test_the_recipes_ask_for_what_configure_has(clustermark):
    """configure only warns of an option that it does not know."""
    packaging = clustermark.source / "packaging"
    (recipe,) = (path.read_text() for path in packaging.glob("spack_repo/*/packages/*/package.py"))
    compile(recipe, "package.py", "exec")
    assert set(re.findall(r"\d+\.\d+\.\d+(?=\"|\.tar)", recipe)) == {
        clustermark("--version").out.split()[1]
    }
    known = subprocess.check_output([clustermark.source / "configure", "--help"], text=True)
    asked = re.findall(r"--with(?:out)?-([a-z-]+)", recipe + (packaging / "Dockerfile").read_text())
    asked += set(re.findall(r'variant\("(\w+)"', recipe)) - {"analysis"}
    assert len(asked) > 5 and set(asked) <= set(re.findall(r"--with-([a-z-]+)", known))
