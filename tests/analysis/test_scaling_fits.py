"""The statistics of `scaling`, on seeded studies whose laws are known."""

import math

import numpy as np
import pytest
import studies
from clustermark._scaling.drop import describe_drop, find_drop
from clustermark._scaling.fit import find_breaks, line_of
from clustermark._scaling.forecast import forecast
from clustermark._scaling.statistics import estimate
from studies import LAWS, SIZES, curve_in_memory


@pytest.mark.parametrize(
    ("repeats", "deviations"), [(3, (0.03, 0.03)), (5, (0.1, 0.01)), (20, (0.03, 0.03))]
)
def test_an_efficiencys_interval_holds_the_truth_19_times_in_20(repeats, deviations):
    """With a noisy base, an interval that took the base as exact would hold 1 time in 4."""
    assert 0.92 <= studies.efficiency_coverage(400, repeats, deviations) <= 0.985


def test_one_run_of_the_base_or_of_the_point_gives_no_interval():
    for times_s in ({1: [1], 2: [2, 2.1, 2.2]}, {1: [1, 1.1, 1.2], 2: [2]}):
        curve = curve_in_memory(times_s)
        efficiency = curve.efficiency(curve.points[1])
        assert efficiency.value > 0 and math.isnan(efficiency.low) and math.isnan(efficiency.high)


def test_a_few_slow_runs_among_many_move_neither_the_median_nor_its_interval():
    found = estimate([*np.linspace(0.99, 1.01, 60), 13, 13, 13])
    assert 0.995 < found.low < found.value < found.high < 1.005


def test_the_fit_recovers_latency_and_bandwidth_and_invents_no_switch():
    found = studies.fit_trials(200, repeats=3)
    assert max(found["error"]) < 0.02 and found["split"] <= 0.01
    assert all(0.92 <= held <= 0.995 for held in found["held"])


def test_a_switch_of_protocol_is_found_and_each_piece_recovered():
    assert studies.switches_found(40) >= 0.9
    time_s = studies.switched_s(SIZES)
    (start,) = find_breaks(SIZES, time_s)
    assert line_of(SIZES, time_s, time_s[None]).misfit > 0.2
    for span, truth in ((slice(start), (8e-6, 25e9)), (slice(start, None), (40e-6, 100e9))):
        line = line_of(SIZES[span], time_s[span], time_s[None, span])
        assert (line.latency_s.value, line.bytes_per_s.value) == pytest.approx(truth)


def test_what_the_sizes_do_not_determine_is_not_given():
    noise = studies.scatter(np.random.default_rng(0), 6, 0.03)
    small, large = SIZES[:6], SIZES[-6:] * 64
    lines = [line_of(x, t := (20e-6 + x / 100e9) * noise, t[None]) for x in (small, large)]
    assert lines[0].latency_s.value == pytest.approx(20e-6, rel=0.05)
    assert lines[1].bytes_per_s.value == pytest.approx(100e9, rel=0.05)
    assert math.isnan(lines[0].bytes_per_s.value) and math.isnan(lines[1].latency_s.value)


@pytest.mark.parametrize(
    ("law", "model"), [("Amdahl's", "a + b p"), ("logarithmic", "a + b log p")]
)
def test_an_extrapolation_recovers_the_law(law, model):
    exact = forecast(curve_in_memory({n: [LAWS[law](n)] for n in (1, 2, 4, 8, 16)}), None)
    assert exact.model == model and exact.test_error == pytest.approx(0, abs=1e-9)
    assert [1 / it.rate for it in exact.predicted] == pytest.approx([LAWS[law](32), LAWS[law](64)])
    noisy = studies.forecast_trials(60, LAWS[law])
    assert noisy["error"][0] < 0.04 and min(noisy["held"]) >= 0.9


def test_the_largest_point_has_no_part_in_its_own_prediction():
    times_s = {nodes: [1 + nodes / 100] for nodes in (2, 4, 8, 16)}
    found = forecast(curve_in_memory({**times_s, 32: [1.32 * 1.1]}), None)
    assert found.test_error == pytest.approx(0.1) and found.test.rate == pytest.approx(1 / 1.32)
    assert all(it.rate_low <= it.rate / 1.1 for it in found.predicted)


@pytest.mark.parametrize(
    ("times_s", "asked", "reason"),
    [
        ({1: 1, 2: 1, 4: 1, 8: 1}, None, "4 points of two nodes or more, and there are 3"),
        ({2: 1, 4: 1.01, 8: 1.02, 16: 2}, None, "misses it by +94%"),
        ({2: 1, 4: 1.01, 8: 1.02, 16: 1.03}, [8, 1000], "to 8 times that"),
    ],
)
def test_an_extrapolation_without_grounds_is_refused(times_s, asked, reason):
    found = forecast(curve_in_memory({nodes: [t] for nodes, t in times_s.items()}), asked)
    assert reason in found.refusal and not found.predicted


@pytest.mark.parametrize(
    ("percents", "kind", "below_from", "dips", "said"),
    [
        ((95, 90, 85, 81), "none", None, [], "80% or more at 16 nodes"),
        ((95, 60, 90, 85), "none", None, [4], "dips below 80% at 4 nodes, and recovers"),
        ((70, 90, 75, 60), "lasting", 8, [2], "between 4 nodes and 8 nodes, and stays there"),
        ((95, 90, 85, 60), "last", 16, [], "may be a dip or a lasting drop"),
        ((70, 60, 50, 40), "lasting", 2, [], "between 1 node and 2 nodes"),
    ],
)
def test_a_dip_is_told_from_a_lasting_drop(percents, kind, below_from, dips, said):
    curve = curve_in_memory({2**i: [100 / it] for i, it in enumerate((100, *percents))})
    drop = find_drop(curve, 0.8)
    assert (drop.kind, drop.below_from and drop.below_from.nodes) == (kind, below_from)
    assert [it.nodes for it in drop.dips] == dips and drop.certain is None
    assert said in describe_drop(drop, curve, 0.8)


@pytest.mark.parametrize(("spread", "certain"), [(0.001, True), (0.1, False)])
def test_a_drop_within_the_intervals_is_not_certain(spread, certain):
    repeats = np.array([1 - spread, 1, 1 + spread])
    curve = curve_in_memory({1: repeats, 2: repeats / 0.9, 4: repeats / 0.75, 8: repeats / 0.5})
    assert find_drop(curve, 0.8).certain is certain
