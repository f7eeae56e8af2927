"""Marks for tests that only some configurations of the build can pass."""

import re

import pytest
from folders import BUILD


def has(file, pattern):
    return bool(re.search(pattern, (BUILD / file).read_text(), re.MULTILINE))


def skip_if(condition, reason):
    """Unlike other skips, this one is no failure in CI."""
    skip = pytest.mark.skip(reason=reason)
    return lambda test: pytest.mark.optional(skip(test)) if condition else test


with_cuda = skip_if(not has("config.h", "^#define HAVE_CUDA "), "the build has no CUDA")
unsanitised = skip_if(has("Makefile", "^SANITIZER_CFLAGS = -"), "ASan's memory would count too")
