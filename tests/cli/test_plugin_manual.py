"""The first section of docs/plugins.md, to the letter, against an installed copy."""

import json
import re
import subprocess

import h5py


def test_the_first_plug_in_runs_outside_the_checkout(clustermark):
    staged, prefix, own = (clustermark.folder / name for name in ("staged", "prefix", "own"))
    install = ["make", "-C", clustermark.build, "install", f"DESTDIR={staged}"]
    env = {**clustermark.env, "MAKEFLAGS": "", "PREFIX": str(prefix), "OMP_NUM_THREADS": "1"}
    subprocess.run(install, check=True, capture_output=True, env=env)
    (program,) = staged.rglob("bin/clustermark")
    program.parent.parent.rename(prefix)
    assert [path.name for path in (prefix / "include").rglob("*.h")] == ["plugin.h"]
    templates = [top / "templates" for top in (prefix / "share/clustermark", clustermark.source)]
    installed, ours = ({path.name for path in folder.iterdir()} for folder in templates)
    assert installed == ours

    manual = (clustermark.source / "docs/plugins.md").read_text()
    section = manual.split("## A first plug-in")[1].split("\n## ")[0]
    own.mkdir()
    for name, text in re.findall(r"save this as `(.+)`:\n\n```c\n((?s:.*?))```", section):
        (own / name).write_text(text)
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    done = subprocess.run(
        ["bash", "-euc", script], cwd=own, env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr

    def outcomes(name):
        rows = clustermark("show", own / name, "--format=json").rows
        return [(row["impl"].split("#")[0], row["status"]) for row in rows]

    assert outcomes("source.h5") == [("simd", "ok")] * 2 + [("mine.c", "ok"), ("mine.c", "skipped")]
    assert "only fp32, forward" in done.stdout
    assert outcomes("library.h5") == [("libmine.so", "ok")]
    assert outcomes("gemm.h5") == [("gemm.c[TILE=32]", "ok")] * 2
    with h5py.File(own / "source.h5") as file:
        (recorded,) = json.loads(file["launches/0"].attrs["plugins"])
    assert recorded["path"] == "./mine.c" and f" -I{prefix}/include " in recorded["command"]
