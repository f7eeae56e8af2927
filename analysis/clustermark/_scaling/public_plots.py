"""The plots of what `clustermark.scaling` gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib.figure import Figure

from .._errors import InputError
from .._plots import scaling as of_curves
from .._plots import scaling_costs
from .._plots import scaling_fit as of_fits
from .._plots.style import MOST_CURVES
from .analysis import families
from .charts import drawn_of, fits_drawn
from .curves import Curve
from .public import Scaling


def chosen(
    study: Scaling, numbers: int | Iterable[int] | None, has: Callable[[Curve], bool], what: str
) -> list[Curve]:
    analysis = study._analysis
    if numbers is None:
        for family in families(analysis.curves, analysis.options.by):
            if curves := drawn_of(list(filter(has, family))):
                return curves
        raise InputError(f"no curve of two points or more has {what}")
    wanted = list(dict.fromkeys(numbers if isinstance(numbers, Iterable) else [numbers]))
    if not 0 < len(wanted) <= MOST_CURVES:
        raise InputError(f"a figure takes 1 to {MOST_CURVES} curves, not {len(wanted)}")
    for number in wanted:
        if not isinstance(number, (int, np.integer)) or not 0 <= number < len(analysis.curves):
            raise InputError(f"there is no curve {number}; the study has {len(analysis.curves)}")
        if not has(analysis.curves[number]):
            raise InputError(f"curve {number} lacks {what}")
    return [analysis.curves[number] for number in wanted]


def scaling(
    study: Scaling, curves: int | Iterable[int] | None = None, panels: Sequence[str] | None = None
) -> Figure:
    """`panels`, of time, rate, speed_up and efficiency, against the size of the job.

    `curves` has up to seven numbers from `study.curves`; by default, the first workload's.
    """
    drawn = chosen(study, curves, lambda curve: bool(curve.measured), "a verified point")
    names = [panels] if isinstance(panels, str) else panels or of_curves.default_panels(drawn)
    for name in names:
        if name not in of_curves.PANELS:
            raise InputError(f"there is no panel '{name}', only {', '.join(of_curves.PANELS)}")
    if "speed_up" in names and any(curve.kind == "collective" for curve in drawn):
        raise InputError("a collective has no speed-up: more ranks do not share its work")
    if "rate" in names and len({curve.unit for curve in drawn}) > 1:
        raise InputError("these curves' rates have different units, and cannot share a panel")
    return of_curves.plot(study._analysis, drawn, names)


def scaling_parts(study: Scaling, curves: int | Iterable[int] | None = None) -> Figure:
    """The shares of compute, communication and waiting at each size; a panel for each curve."""
    what = "compute and communication timed apart"
    return scaling_costs.plot_parts(chosen(study, curves, scaling_costs.has_parts, what))


def scaling_energy(study: Scaling, curves: int | Iterable[int] | None = None) -> Figure:
    """The energy of an iteration, and that for equal work against the base."""
    return scaling_costs.plot_energy(chosen(study, curves, scaling_costs.has_energy, "energy"))


def scaling_fit(study: Scaling, sweep: int = 0) -> Figure:
    """A collective's times against size, with the fitted lines. `sweep` is from `study.fits`."""
    sweeps = study._analysis.sweeps
    if not 0 <= sweep < len(sweeps):
        raise InputError(f"there is no sweep {sweep}; the study has {len(sweeps)}")
    return of_fits.plot(fits_drawn(sweeps[sweep]))
