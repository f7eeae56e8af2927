"""Intervals for many changes at once. Figures are logarithms of times, so errors are relative."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from .._results import Array

CONFIDENCE = 0.99  # that all the intervals of a family hold at once
QUARTILE_TO_SD = 2.2191  # of the distance between two normal values
MOST_FOR_SCATTER = 128
LEAST_SD = 1e-4  # Copies of one file differ by nothing, which has no logarithm.
ENOUGH_TO_POOL = 8
# What other tests' repeats may count for, in degrees of freedom: the most, and with too few to fit.
MOST_PRIOR, USUAL_PRIOR = 20.0, 4.0


@dataclass(frozen=True)
class Side:
    """What the runs of one side gave, with an element for each test."""

    runs: Array
    mean: Array
    squares: Array  # the sum of squared differences from the mean
    sampling: Array  # the variance of one run's figure that its own samples account for

    @classmethod
    def of(cls, test: Array, value: Array, error: Array, tests: int) -> Side:
        """From an element for each test in each run. A test with no runs has NaN."""
        runs = np.bincount(test, minlength=tests)
        divisor = np.where(runs > 0, runs, np.nan)
        mean = np.bincount(test, value, tests) / divisor
        squares = np.bincount(test, (value - mean[test]) ** 2, tests)
        return cls(runs, mean, squares, np.bincount(test, error**2, tests) / divisor)

    @classmethod
    def joined(cls, sides: Sequence[Side]) -> Side:
        return cls(*(np.concatenate([getattr(it, f.name) for it in sides]) for f in fields(cls)))

    def only(self, kept: Array) -> Side:
        return Side(*(getattr(self, field.name)[kept] for field in fields(self)))


def scatter(changes: Array) -> float:
    """The noise of one run that would spread the changes so, even if half of them have moved.

    This is Rousseeuw and Croux's Qn. One slow node of two would pass for noise under the median
    absolute deviation.
    """
    if len(changes) < ENOUGH_TO_POOL:
        return 0.0
    count = min(len(changes), MOST_FOR_SCATTER)
    some = np.sort(changes)[(2 * np.arange(count) + 1) * len(changes) // (2 * count)]
    distances = (some - some[:, None])[np.triu_indices(count, 1)]
    return float(QUARTILE_TO_SD * np.sort(distances)[len(distances) // 4] / np.sqrt(2))


def fit_prior(variance: Array, freedom: Array) -> tuple[float, float]:
    """The typical variance, and the degrees of freedom it is worth: few if the tests are unlike.

    These are the moment estimates for an inverse chi-squared prior, as in the moderated t-test.
    """
    if len(variance) < ENOUGH_TO_POOL:
        return statistics.median_low(variance.tolist()), USUAL_PRIOR
    unbiased = np.log(variance) - special.digamma(freedom / 2) + np.log(freedom / 2)
    values, counts = np.unique(freedom, return_counts=True)
    by_chance = np.average(special.polygamma(1, values / 2), weights=counts)
    grid = np.geomspace(MOST_PRIOR, 1, 200)
    prior = np.interp(unbiased.var(ddof=1) - by_chance, special.polygamma(1, grid / 2), grid)
    typical = np.exp(unbiased.mean() + special.digamma(prior / 2) - np.log(prior / 2))
    return float(typical), float(prior)


def half_widths(old: Side, new: Side, noise: float | Array) -> tuple[Array, float]:
    """Of each `new.mean - old.mean`; and the typical noise of the repeats, or NaN without any.

    Each is the widest of three: from `noise` and the samples, from the test's own repeats, and from
    those repeats pooled with all the others'. Two or three repeats alone can agree by chance. A
    test without repeats has the others' typical noise, or it could never be found slower.
    """
    tail = (1 - CONFIDENCE) / 2 / max(len(old.runs), 1)
    z, weight = -special.ndtri(tail), 1 / old.runs + 1 / new.runs
    assumed = z * np.sqrt(noise**2 * weight + old.sampling / old.runs + new.sampling / new.runs)
    freedom = old.runs + new.runs - 2
    if not (repeated := freedom > 0).any():
        return assumed, np.nan
    own = np.maximum((old.squares + new.squares) / np.maximum(freedom, 1), LEAST_SD**2)
    typical, prior = fit_prior(own[repeated], freedom[repeated])
    pooled = (prior * typical + freedom * own) / (prior + freedom)
    values, where = np.unique(freedom, return_inverse=True)
    t = -special.stdtrit(values + prior, tail)[where]
    measured = np.maximum(t * np.sqrt(pooled), z * np.sqrt(own)) * np.sqrt(weight)
    measured = np.where(repeated, measured, z * np.sqrt(typical * weight))
    return np.maximum(assumed, measured), float(np.sqrt(typical))
