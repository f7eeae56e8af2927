"""Marks for tests that only some configurations of the build can pass."""

import functools
import re

import pytest
from folders import BUILD


def has(file, pattern):
    return bool(re.search(pattern, (BUILD / file).read_text(), re.MULTILINE))


@functools.cache
def configured(library):
    """The version in configure's summary, or None if it says "no"."""
    log = (BUILD / "config.log").read_text(errors="replace")
    (line,) = re.findall(rf"^  {library}  +(.*)", log, re.MULTILINE)
    return None if re.match(r"no\b", line) else re.search(r"\d+(\.\d+)+", line)[0]


def is_at_least(library, release):
    found = configured(library) or "0"
    return [*map(int, found.split("."))] >= [*map(int, release.split("."))]


def needs(library, release):
    """CI has the releases that every test needs, so there this skip is a failure like others."""
    too_old = not is_at_least(library, release)
    return pytest.mark.skipif(too_old, reason=f"it needs {library} {release}")


def skip_if(condition, reason):
    """Unlike other skips, this one is no failure in CI."""
    skip = pytest.mark.skip(reason=reason)
    return lambda test: pytest.mark.optional(skip(test)) if condition else test


with_cuda = skip_if(not has("config.h", "^#define HAVE_CUDA "), "the build has no CUDA")
unsanitised = skip_if(has("Makefile", "^SANITIZER_CFLAGS = -"), "ASan's memory would count too")
