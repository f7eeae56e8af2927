"""Results files that earlier builds wrote, and what each reader makes of one."""

import json
import re
import subprocess
import zlib
from pathlib import Path

from cases import seed_of
from clustermark import load
from in_process import verb
from pages import Page

RELEASED = Path(__file__).parent / "cli/released"
FILE = "old.h5"
FRAMES = ("runs", "launches", "cases", "ranks", "findings", "candidates", "trials")
READ_FRAMES = ("samples", "medians", "phases", "timeline", "tasks", "pairs", "energy", "telemetry")
TABLES = ("environment", "warnings", "meters", "health", "ports", "absent", "account", "wrong")
TABLES += ("checksums", "judged")
AMOUNT = re.compile(r"[\d.]+ \w?(s|B/s|FLOP/s|W|J)")
# The run of format1-parts. Its second and fourth cases end the faulty program.
RESUMED = ("run", "gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples=3", "--backend=cpu")
RESUMED += (f"seed=0,{seed_of('signal')},1,{seed_of('kill')}", "--resume", "-o", FILE)


def unpack(name, folder):
    subprocess.run(["tar", "-xzf", RELEASED / f"{name}.tar.gz", "-C", folder], check=True)
    return folder / FILE


def only(rows, *names):
    return [{name: row[name] for name in names} for row in rows]


def shown(program):
    return program("show", FILE, "--format=json").rows


def judged(program):
    """Without its words, which may improve."""
    done = program("check", "--from", FILE, "--format=json")
    if not done.out:
        return {"status": done.status}
    named = ("kind", "hosts", "ranks", "uuid", "basis", "figure", "reference", "unit", "certain")
    figures = ("outcome", "subjects", "median", "worst", "unit", "bases")
    tables = {"findings": only(done.rows["findings"], *named)}
    return {**done.rows, **tables, "tests": only(done.rows["tests"], *figures)}


def reported(program):
    """The number of figures in each section, and the amounts in its tables."""
    done = verb("report", program.folder / FILE)
    assert done.status == 0, done.err
    page = Page(program.folder / "old.html")
    amounts = {
        section: {cell: True for row in rows for cell in row.values() if AMOUNT.fullmatch(cell)}
        for section, rows in page.rows.items()
    }
    return {"figures": {name: len(it) for name, it in page.pictures.items()}, "amounts": amounts}


def compared(program):
    whole = json.loads(verb("compare", *[program.folder / FILE] * 2, "--format=json").out)
    cases = only(whole["cases"], "key", "part", "outcome", "old_s", "high")
    return {"verdict": whole["verdict"], "cases": cases}


def traced(program):
    """For each kind of event: how many there are, and the sums of their starts and lengths."""
    done = verb("trace", program.folder / FILE, "-o", program.folder / "trace.json")
    kinds = {}
    events = [] if done.status else json.loads((program.folder / "trace.json").read_text())
    for event in events and events["traceEvents"]:
        sums = kinds.setdefault(event["ph"], [0, 0, 0])
        sums[:] = sums[0] + 1, sums[1] + event.get("ts", 0), sums[2] + event.get("dur", 0)
    return {"status": done.status, **kinds}


def digest(column):
    """Its known values, weighted by their places, so that their order counts too."""
    total = 0.0
    for place, (value, missing) in enumerate(zip(column.tolist(), column.isna()), 1):
        if not missing and isinstance(value, (str, list, dict)):
            value = zlib.crc32(json.dumps(value).encode())
        total += 0 if missing else place * (1 + float(value))
    return float(f"{total:.12g}")


def loaded(program):
    results = load(program.folder / FILE)
    frames = {name: getattr(results, name) for name in FRAMES}
    frames["runs"] = frames["runs"].drop(columns="path")
    frames.update({name: getattr(results, name)() for name in READ_FRAMES})
    frames.update({name: results.table(name) for name in TABLES})
    return {
        name: {"rows": len(frame), **{column: digest(frame[column]) for column in frame}}
        for name, frame in frames.items()
        if len(frame)
    }


READERS = {
    "show": shown,
    "check": judged,
    "report": reported,
    "compare": compared,
    "trace": traced,
    "load": loaded,
}
