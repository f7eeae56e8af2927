"""Writes a file whole or not at all, and never in the place of results."""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from pathlib import Path

import h5py

from ._errors import InputError
from ._files import SUFFIXES, parts_of

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def default_output(results: Path, suffix: str) -> Path:
    """Other endings stay, so that run.1 and run.2 get a page each."""
    known = results.suffix in SUFFIXES
    return results.with_suffix(suffix) if known else Path(f"{results}{suffix}")


def is_hdf5(path: Path) -> bool:
    # By its first bytes too, since the library disowns a damaged file.
    with path.open("rb") as file:
        return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE or bool(h5py.is_hdf5(path))


def objection(target: Path, results: Path) -> str:
    if target == real(results) or real(parts_of(results)) in (target, target.parent):
        return "it is where the results are"
    if not target.exists():
        return ""
    if not target.is_file():
        return "it is a folder" if target.is_dir() else "it is not a regular file"
    return "it is an HDF5 file" if is_hdf5(target) else ""


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def check_output(path: Path, results: Path) -> None:
    try:
        reason = objection(real(path), results)
    except OSError as error:
        reason = error.strerror or str(error)
    if reason:
        raise InputError(f"cannot write {path}: {reason}")


def write_output(path: Path, content: str | bytes) -> None:
    target = real(path)
    unfinished = target.with_name(f".clustermark-{uuid.uuid4().hex}.tmp")
    try:
        with unfinished.open("xb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
        unfinished.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            unfinished.unlink()
