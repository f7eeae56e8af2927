"""Opens one of our HDF5 files, and turns what it holds into plain Python values."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ._errors import InputError

FORMAT_NAME = "clustermark"
FORMAT_VERSION = 1
LOG_SIGNS = re.compile(rb'# nThread |algbw +busbw|# OSU |"nccl_version"')

Row = dict[str, Any]


def plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    # h5py gives an attribute's stray bytes as surrogates, which no page can hold.
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def member(within: h5py.Group | h5py.AttributeManager, name: str, default: Any = None) -> Any:
    """h5py's own `get` takes a damaged object for one that is not there."""
    return within[name] if name in within else default  # noqa: SIM401


def members(group: h5py.Group, name: str) -> dict[str, Any]:
    """Those of a subgroup, which may be missing."""
    found = member(group, name, ())
    return {it: found[it] for it in found}


def attribute(group: h5py.Group, name: str) -> Any:
    return plain(member(group.attrs, name))


def attributes(group: h5py.Group) -> Row:
    return {name: plain(group.attrs[name]) for name in group.attrs}


def rows(group: h5py.Group, name: str) -> list[Row]:
    """No rows for a table that is not there."""
    if name not in group:
        return []
    table = group[name][()]
    return [dict(zip(table.dtype.names, map(plain, row))) for row in table.tolist()]


def is_log(path: Path) -> bool:
    """Of nccl-tests or OSU, by its start."""
    with suppress(OSError), path.open("rb") as file:
        return bool(LOG_SIGNS.search(file.read(1 << 16)))
    return False


def open_hdf5(path: Path) -> h5py.File:
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            kind = "a folder" if stat.S_ISDIR(mode) else "not a regular file"
            raise InputError(f"cannot read {path}: it is {kind}")
        # Parallel file systems often refuse locks, and a file is never changed in place.
        with suppress(OSError, ValueError):
            return h5py.File(path, "r", locking=False)
        # A caller that has it open already has chosen for us, or HDF5 is too old for the choice.
        return h5py.File(path, "r")
    except OSError as error:
        if error.errno:
            raise InputError(f"cannot read {path}: {os.strerror(error.errno)}") from error
        problem = "is cut short or damaged" if h5py.is_hdf5(path) else "is not an HDF5 file"
        hint = "; `clustermark import` makes one of such a log" if is_log(path) else ""
        raise InputError(f"{path} {problem}{hint}") from error


def check_format(file: h5py.File, path: Path) -> None:
    name, version = attribute(file, "format"), attribute(file, "format_version")
    if str(name) != FORMAT_NAME or not isinstance(version, int) or version < 1:
        raise InputError(f"{path} is not a clustermark results file")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, "
            f"and this clustermark reads up to {FORMAT_VERSION}"
        )


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """For work that only a file's contents can make fail, as a rank that its launch lacks would."""
    try:
        yield
    except (OSError, LookupError, RuntimeError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """A failure within the block is blamed on the file, so do nothing there but read."""
    with open_hdf5(path) as file, blamed_on(path):
        check_format(file, path)
        yield file
