"""What a user can choose, checked the same way for the verb and the library."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from .. import _words as words
from .._errors import InputError

THRESHOLD = 0.8
BASE = re.compile(r"auto|smallest|([1-9][0-9]{0,8})(?:x([1-9][0-9]{0,8}))?")
SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?(?:e[+-]?[0-9]{1,2})?)\s*(?:([kmgt])i?)?b?")
TRUTHS = {"on": "true", "off": "false", "yes": "true", "no": "false"}


@dataclass(frozen=True)
class Options:
    by: str = ""
    where: Mapping[str, Sequence[object]] = field(default_factory=dict)
    base: str = "auto"
    threshold: float = THRESHOLD
    extrapolate: Sequence[int] | None = None  # node counts; None: twice and four times the largest

    def __post_init__(self) -> None:
        if not BASE.fullmatch(self.base):
            raise InputError(
                "the base must be auto, smallest, a node count, or nodes and ranks on each as in "
                f"1x8; not '{self.base}'"
            )
        if not 0 < self.threshold <= 1:
            raise InputError(
                "the threshold must be above 0 and at most 1, as in 0.8 for 80%; "
                f"not {self.threshold:g}"
            )
        if any(not 0 < nodes < 2**31 or nodes % 1 for nodes in self.extrapolate or ()):
            raise InputError("the sizes to extrapolate to must be node counts, from 1 up")


def canonical(value: object) -> str:
    """So that values are spelt as in `run`: 1 GiB is the stored 1073741824, and `on` is true."""
    text = words.setting("", value).strip().lower()
    if size := SIZE.fullmatch(text):
        return str(Fraction(size[1]) * 1024 ** " kmgt".index(size[2] or " "))
    return TRUTHS.get(text, text)
