"""The program's tables of verbs, options and parameters, read from its help and its `list`."""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

REFERENCE = "docs/parameters.md"
OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?: (\S+))?\s{2,}(.*(?:\n {3,}.*)*)", re.MULTILINE)


@dataclass
class Option:
    letter: str
    flag: str
    value: str
    help: str


@dataclass
class Verb:
    name: str
    usages: list[str]
    description: list[str]
    options: list[Option]


@dataclass
class Tables:
    source: Path
    version: str
    verbs: list[Verb]
    workloads: list[Row]
    suites: list[Row]
    collectives: list[str]


def output(program: Path, *words: str) -> str:
    return subprocess.run([program, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def read_verb(program: Path, name: str) -> Verb:
    usage, description, options = output(program, name, "--help").split("\n\n")
    verb = Verb(
        name,
        [line.strip() for line in usage.removeprefix("usage:").splitlines()],
        description.splitlines(),
        [Option(*flags, " ".join(text.split())) for *flags, text in OPTION.findall(options)],
    )
    if len(verb.options) != len(re.findall(r"^  -", options, re.MULTILINE)):
        raise ValueError(f"cannot read every option in the help of {name}")
    return verb


def gpu_implementations(page: str, workload: str) -> list[str]:
    row = re.search(rf"^## {workload}\n[^#]*?^Implementations: (.*) on a GPU", page, re.MULTILINE)
    return re.findall(r"`(\w+)`", row[1]) if row else []


def set_implementations(workloads: list[Row], source: Path) -> None:
    """A build that lacks CUDA or NCCL cannot know the GPUs', so it keeps the reference's."""
    whole = any(impl["name"] == "nccl" for it in workloads for impl in it["impls"])
    page = "" if whole else (source / REFERENCE).read_text(encoding="utf-8")
    for it in workloads:
        for backend in ("cpu", "cuda"):
            it[backend] = [impl["name"] for impl in it["impls"] if impl["backend"] == backend]
        if not whole:
            it["cuda"] = gpu_implementations(page, it["name"])


def read_tables(program: Path, source: Path) -> Tables:
    names = re.findall(r"^  (\w+)", output(program, "--help"), re.MULTILINE)
    verbs = {name: read_verb(program, name) for name in names}
    listed = json.loads(output(program, "list", "--format", "json"))
    workloads = [entry for entry in listed if entry["type"] == "workload"]
    set_implementations(workloads, source)
    collectives = " ".join(verbs["perf"].description).split("The collectives are ")[1].split(".")[0]
    return Tables(
        source,
        output(program, "--version").split()[1],
        list(verbs.values()),
        workloads,
        sorted((entry for entry in listed if entry["type"] == "suite"), key=lambda it: it["name"]),
        re.split(", | and ", collectives),
    )
