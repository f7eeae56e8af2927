"""Each plot is a function of what `load` or `Results.select` gave, and returns a Figure."""

from ._plots.public import (
    bandwidth,
    energy,
    groups,
    overlap,
    pairs,
    phases,
    power,
    ranks,
    report_figures,
    roofline,
    schedule,
    soak,
    swing,
    timeline,
)
from ._scaling.public_plots import scaling, scaling_energy, scaling_fit, scaling_parts

__all__ = ["bandwidth", "energy", "groups", "overlap", "pairs", "phases", "power", "ranks"]
__all__ += ["report_figures", "roofline", "schedule", "soak", "swing", "timeline"]
__all__ += ["scaling", "scaling_energy", "scaling_fit", "scaling_parts"]
