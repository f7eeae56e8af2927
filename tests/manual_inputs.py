"""The files that the manual's commands read, made up from their names."""

import json
import re
import zlib

import logs
import manual
import studies
import synthetic

MODEL = {"model_type": "llama", "num_hidden_layers": 8, "vocab_size": 8192, "rms_norm_eps": 1e-5}
MODEL.update(hidden_size=1024, intermediate_size=2048, num_attention_heads=8, rope_theta=1e4)
EXPERTS = {"model_type": "mixtral", "num_local_experts": 8, "num_experts_per_tok": 2}
TEMPLATES = manual.SOURCE / "templates"


def results(path, cases=1):
    """Two nodes, node0412 and node0413. Files of different names are different runs."""
    seed = zlib.crc32(str(path).encode())
    made = [studies.collective(1e-3, 1024 << index) for index in range(cases)]
    launch = {"clock_origin_unix_s": 1767225600.0 + seed % 100000, "time": f"run {seed}"}
    synthetic.write(path, made, 16, first_node=412, seed=seed, watts=500, readings=2, launch=launch)


def study(folder):
    for nodes in (2, 4):
        studies.write(folder, nodes, [studies.collective(1e-3)])


def log(path, name):
    if "osu" in path.name:
        title = "MPI All-to-All Personalized Exchange Latency Test v7.4"
        path.write_text(logs.osu(title, "Avg Latency(us)", [(64, "2.00")]))
    else:
        path.write_text(logs.Run(name).text())


def yaml(path, page):
    """The block whose first line names it, on any page; or else this page's first."""
    every = [block for other in (page, *manual.PAGES) for block in manual.blocks(other, "yaml")]
    named = [block for block in every if re.match(rf"# {re.escape(path.name)}\b", block)]
    own = manual.blocks(page, "yaml")
    chosen = next((block for block in named if block in own), None) or next(iter(own + named), "")
    assert chosen, f"no block of YAML on this page, nor one that starts with '# {path.name}'"
    path.write_text(chosen)
    for name in re.findall(r"[\w./-]+\.h5", chosen):
        make(path.parent / name, page)


def model(path, experts):
    path = path if path.suffix == ".json" else path / "config.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**MODEL, **(EXPERTS if experts else {})}))


def make(path, page, verb="", workload="all_reduce"):
    """What a name without a suffix is a folder of depends on the verb."""
    (path if not path.suffix else path.parent).mkdir(parents=True, exist_ok=True)
    if path.suffix == ".h5":
        results(path, cases=16 if verb == "trace" else 1)
    elif path.suffix == ".yaml":
        yaml(path, page)
    elif path.suffix in (".c", ".cu"):
        path.write_text((TEMPLATES / f"gemm{path.suffix}").read_text())
    elif verb == "import":
        log(path, workload)
    elif path.suffix:
        raise AssertionError(f"tests/manual_inputs.py cannot make a {path.suffix} file")
    elif verb in ("scaling", "report"):
        study(path)
    else:
        make(path / ("candidate.c" if verb == "judge" else "run.h5"), page)
