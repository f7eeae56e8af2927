"""Reads the results files of the clustermark benchmark suite.

`load`, `Results`, `scaling`, `Scaling`, `InputError` and the functions in `clustermark.plots` are
the public interface. Names that begin with an underscore are internal,
and change without notice.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import InputError

__all__ = ["InputError", "Results", "Scaling", "load", "plots", "scaling"]

if TYPE_CHECKING:
    from . import plots
    from ._library import Results, load
    from ._scaling.public import Scaling, scaling
else:
    # pandas and Matplotlib take a second to load, which not every verb needs.
    def __getattr__(name):
        if name == "plots":
            return import_module(".plots", __name__)
        if name in ("Scaling", "scaling"):
            return getattr(import_module("._scaling.public", __name__), name)
        if name in __all__:
            return getattr(import_module("._library", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
