"""The rows of a file's small tables. A field with a default is one that a file may lack."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import TYPE_CHECKING, TypeVar

from ._hdf5 import Row

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Rank:
    rank: int
    host: str
    device: str
    uuid: str
    pci: str
    cpus: str
    threads: int
    isa: str
    numa_node: int
    nic: str
    switch: str
    driver: str
    kernel: str
    local_rank: int = -1
    network: str = ""


@dataclass(frozen=True)
class Meter:
    meter: int
    source: str
    scope: str
    host: str
    power_limit_w: float
    ranks: str = ""


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    set: int
    ranks: str


@dataclass(frozen=True)
class Caution:
    """A row of a launch's warnings."""

    kind: str
    loud: int
    hosts: str
    text: str
    remedy: str


@dataclass(frozen=True)
class Wrong:
    rank: int
    host: str
    buffer: str
    index: int
    expected: float
    actual: float


@dataclass(frozen=True)
class Finding:
    kind: str
    hosts: str = ""  # a Slurm host list
    ranks: str = ""
    uuid: str = ""
    pci: str = ""
    test: str = ""
    figure: float = math.nan
    reference: float = math.nan
    unit: str = ""
    margin: float = math.nan
    basis: str = ""
    evidence: str = ""
    text: str = ""


def records(kind: type[Record], table: Iterable[Row]) -> list[Record]:
    """Leaves out the columns that `kind` lacks: a later release may add some."""
    needed = [(field.name, field.default is MISSING) for field in fields(kind)]
    return [kind(**{n: row[n] for n, must in needed if must or n in row}) for row in table]
