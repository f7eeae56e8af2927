"""The build back end of ../pyproject.toml: setuptools', run in this folder."""

import os
from importlib import import_module
from pathlib import Path

os.chdir(Path(__file__).resolve().parent)


def __getattr__(hook: str) -> object:
    return getattr(import_module("setuptools.build_meta"), hook)
