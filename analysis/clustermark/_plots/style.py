"""What all figures share."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from .._words import printable

WIDTH_INCHES = 9.6
# Okabe and Ito's colours, less the yellow. Markers and dashes tell them apart in grey too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
MOST_CURVES = len(COLOURS)
DASHES = ("-", "--", "-.", ":")
UNKNOWN = "#bdbdbd"  # what has no figure
LONGEST_LABEL = 110
UNWANTED_METADATA = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",)}

SETTINGS: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e3e3e3",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "savefig.dpi": 200,  # of a heat map's cells
    "svg.fonttype": "none",
    "svg.hashsalt": "clustermark",
}


@contextmanager
def styled() -> Iterator[None]:
    """Sets aside the user's own Matplotlib settings, of which some need TeX."""
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # Text stays text, so it is the browser's fonts that count.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(height_inches: float) -> Figure:
    return Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def literal(text: str, most: int = 100) -> str:
    """Text from a file, which Matplotlib would otherwise read as mathematics between dollars."""
    short = text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return printable(short).replace("$", r"\$")


def legend_below(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Makes the figure taller by the legend's height. The names are taken literally."""
    labels = [literal(name, LONGEST_LABEL) for name in names]
    width, height = figure.get_size_inches()
    columns = int(np.clip(width / (0.6 + 0.07 * max(map(len, labels))), 1, len(labels)))
    inches = 0.1 + 0.19 * math.ceil(len(labels) / columns)
    figure.set_size_inches(width, height + inches)
    share = inches / (height + inches)
    layout: Any = figure.get_layout_engine()
    layout.set(rect=(0, share, 1, 1 - share))
    figure.legend(handles, labels, loc="lower center", ncol=columns, borderaxespad=0.1)


@styled()
def saved(figure: Figure, kind: str) -> bytes:
    """As "svg" or "pdf", with no date, so that the same results give the same bytes."""
    out = io.BytesIO()
    figure.savefig(out, format=kind, metadata=dict.fromkeys(UNWANTED_METADATA[kind]))
    return out.getvalue()


def svg(figure: Figure) -> str:
    text = saved(figure, "svg").decode()
    return text[text.index("<svg") :]
