"""Medians over repeated runs and their ratios, with 95% intervals.

Runs differ by a factor rather than by an amount, so the variances are those of logarithms.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from scipy.special import ndtri, stdtrit

LEVEL = 0.975
LEAST_FOR_ORDER_STATISTICS = 15


def t_quantile(freedom: float) -> float:
    return float(stdtrit(freedom, LEVEL))


@dataclass(frozen=True)
class Estimate:
    """A positive figure. From one run the variance is NaN, and so are `low` and `high`."""

    value: float = math.nan
    variance: float = math.nan
    freedom: float = 1

    @property
    def factor(self) -> float:
        return math.exp(t_quantile(self.freedom) * math.sqrt(self.variance))

    @property
    def low(self) -> float:
        return self.value / self.factor

    @property
    def high(self) -> float:
        return self.value * self.factor

    def times(self, factor: float) -> Estimate:
        return replace(self, value=self.value * factor)

    def inverse(self) -> Estimate:
        return replace(self, value=1 / self.value)

    def over(self, other: Estimate) -> Estimate:
        """Of independent runs, by Welch's rule. It has no interval unless both have."""
        variance = self.variance + other.variance
        spread = self.variance**2 / self.freedom + other.variance**2 / other.freedom
        return Estimate(self.value / other.value, variance, variance**2 / spread if spread else 1)


def variance_of_median(values: Sequence[float]) -> float:
    """Of two values or more."""
    count, ordered = len(values), sorted(values)
    if count >= LEAST_FOR_ORDER_STATISTICS:
        # Price and Bonett's estimate, which a few slow runs do not widen.
        outer = round((count + 1) / 2 - math.sqrt(count))
        tail = sum(math.comb(count, i) for i in range(outer)) / 2**count
        return float((ordered[-outer] - ordered[outer - 1]) / (2 * ndtri(tail))) ** 2
    mean = math.fsum(values) / count
    variance = math.fsum((value - mean) ** 2 for value in values) / (count - 1)
    # Within 2% of the exact factor for a normal sample, which tends to pi / 2 over the count.
    return variance * math.pi / 2 / (count + (0.5 if count % 2 else 1.2))


def estimate(repeats: Iterable[float]) -> Estimate:
    """Of those that are known."""
    values = [value for value in repeats if 0 < value < math.inf]
    if len(values) < 2:
        return Estimate(*values)
    variance = variance_of_median([math.log(value) for value in values])
    return Estimate(median(values), variance, len(values) - 1)
