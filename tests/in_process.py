"""Runs the analysis package's verbs without starting another Python."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
from clustermark._cli import main

# pandas 1.5 cannot query a nullable column through it.
pd.set_option("compute.use_numexpr", False)

ANALYSIS = Path(__file__).resolve().parent.parent / "analysis"


def verb(*line):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(word) for word in line])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())
