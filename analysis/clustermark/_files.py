"""Which files hold a run: the finished one, or the parts of one that is not."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py

from ._errors import InputError
from ._hdf5 import member, opened

SUFFIXES = (".h5", ".hdf5")
PARTS_SUFFIX = ".parts"
LAUNCH_PART = "launch-{}.h5"
CASE_PART = "case-{:06d}.h5"
FINDINGS_PART = "findings.h5"


@dataclass(frozen=True)
class Files:
    """The first of `launches` is the whole file, or the first part; either may have cases too."""

    launches: list[Path]
    cases: list[Path]
    folder: Path | None  # of parts

    def findings(self) -> Path:
        """Where the verdict is, if there is one."""
        part = self.folder and self.folder / FINDINGS_PART
        return part if part and os.path.lexists(part) else self.launches[0]

    def ending(self, launch: int) -> str:
        """The JSON that a launch left as it ended. One that was cut short counts as none."""
        if not self.folder:
            return "{}"
        try:
            text = (self.folder / f"ending-{launch}.json").read_text("utf-8", errors="replace")
            return text if isinstance(json.loads(text), dict) else "{}"
        except (OSError, ValueError, RecursionError):
            return "{}"


def parts_of(path: Path) -> Path:
    return Path(f"{path}{PARTS_SUFFIX}")


def numbered(folder: Path, name: str, number: int) -> Iterator[Path]:
    while os.path.lexists(path := folder / name.format(number)):
        yield path
        number += 1


def count(file: h5py.File, name: str) -> int:
    return len(member(file, name, ()))


def case_parts(folder: Path, number: int) -> Iterator[Path]:
    """A trial of `judge` leaves one part for all its cases."""
    while parts := list(numbered(folder, CASE_PART, number)):
        yield from parts
        with opened(parts[-1]) as file:
            number += len(parts) - 1 + max(count(file, "cases"), 1)


def find_files(path: Path) -> Files:
    """Parts beside a file are the newer run: one started with --force."""
    for folder in (parts_of(path), path):
        first = folder / LAUNCH_PART.format(0)
        if os.path.lexists(first):
            with opened(first) as file:
                launches, cases = max(count(file, "launches"), 1), count(file, "cases")
            later = numbered(folder, LAUNCH_PART, launches)
            return Files([first, *later], list(case_parts(folder, cases)), folder)
    return Files([path], [], None)


def is_parts(folder: Path) -> bool:
    return os.path.lexists(folder / LAUNCH_PART.format(0))


def whole_name(path: Path) -> Path:
    """The finished file's, for its folder of parts."""
    return path.with_suffix("") if path.suffix == PARTS_SUFFIX and is_parts(path) else path


def runs_in(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    found = {whole_name(it) for it in entries if it.suffix in SUFFIXES or whole_name(it) != it}
    if not found:
        raise InputError(f"{folder} is a folder with no results files (*.h5) in it")
    return sorted(found)


def given_paths(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """As a caller of the library gives them."""
    every = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
    if not every:
        raise InputError("no results files were given")
    return [Path(path).expanduser() for path in every]


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the runs directly in it, in the order of their names."""
    found: dict[str, Path] = {}
    for path in paths:
        for run in runs_in(path) if os.path.isdir(path) and not is_parts(path) else [path]:
            found.setdefault(os.path.realpath(whole_name(run)), run)
    return list(found.values())
