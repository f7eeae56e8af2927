"""Puts the analysis package on the path, and runs its verbs without starting another Python."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

ANALYSIS = Path(__file__).resolve().parent.parent / "analysis"
sys.path.insert(0, str(ANALYSIS))


def verb(*line):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = import_module("clustermark._cli").main([str(word) for word in line])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())
