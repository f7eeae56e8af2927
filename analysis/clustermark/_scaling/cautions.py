"""What could mislead a reader of a curve, or of the whole study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .. import _words as words
from .._study import Trial
from .curves import SMALLEST, Curve, Measured
from .inputs import folder_names

SUPERLINEAR = 1.1
STEP_TO_NETWORK = 0.85
NOISY = 1.1
DRIFT = 0.2
MOST_NAMED = 4


def is_warned(each: Measured) -> bool:
    """Of something that spoils figures, such as TCP beside an idle InfiniBand."""
    return any(it.trial.run and it.trial.run.warnings(loud=True) for it in each.repeats)


def base_cautions(curve: Curve) -> Iterator[str]:
    """They have no figures of the curve's, so that a sweep's curves can share one."""
    base, beyond = curve.base, curve.beyond_base
    if not base or not beyond:
        return
    wide = [each for each in beyond if each.point.nodes > 1]
    if curve.communicates and base.point.nodes == 1 and wide:
        if curve.kind == "collective":
            yield (
                "The base uses no network, so efficiency compares the network with a node's own "
                "links."
            )
        elif curve.step_efficiency(wide[0]) < STEP_TO_NETWORK:
            yield (
                "The base uses no network, and the step on to it costs over "
                f"{words.percent(1 - STEP_TO_NETWORK)}. To see how the network itself scales, "
                f"use --base {wide[0].point.nodes}."
            )
    if curve.kind == "collective" and base.point.nodes == 2:
        yield (
            "The base is two nodes, which may take a shorter path or another algorithm than a "
            "larger job: a loss just after it need not go on."
        )
    efficiencies = [curve.efficiency(each) for each in beyond]
    if any(it.value > SUPERLINEAR and not it.low < 1 for it in efficiencies):
        yield (
            f"Efficiency passes {words.percent(SUPERLINEAR)}, so the base is slow for its size, as "
            "on a slow node or with a problem too large for its caches. It flatters every point."
        )
    if len(base.repeats) == 1 and any(len(each.repeats) > 1 for each in beyond):
        yield "The base ran only once, so speed-up and efficiency have no interval."
    times_s = [it.time_s for it in base.repeats]
    if max(times_s) > NOISY * min(times_s) and base.time_s.factor > NOISY:
        yield (
            f"The base's own time is uncertain by over {words.percent(NOISY - 1)}, and every "
            "speed-up and efficiency moves with it."
        )
    if is_warned(base):
        yield "The base's launch had a warning that bears on its figures."
    if curve.base_reason == SMALLEST and any(
        it.at_fault for it in curve.points if it.point < base.point
    ):
        yield "A smaller point has no figure, and would have been the base."


def pooling_cautions(curve: Curve) -> Iterator[str]:
    """Of what differs between the runs, though the case is the same."""
    readings = [it for each in curve.measured for it in each.repeats]
    labels = sorted({it.label for it in readings})
    if any(len({it.label for it in each.repeats}) > 1 for each in curve.measured):
        named = words.listed([f"'{label}'" for label in labels], MOST_NAMED)
        yield f"Runs labelled {named} count as repeats; --by label tells them apart."
    if any(len({it.trial.folder for it in each.repeats}) > 1 for each in curve.measured):
        named = words.listed(list(folder_names(it.trial for it in readings).values()), MOST_NAMED)
        yield f"Runs in {named} count as repeats; --by folder tells them apart."
    launches = [it.trial.run.launch for it in readings if it.trial.run]
    for name in dict.fromkeys(name for launch in launches for name in launch.libraries):
        versions = {str(it.libraries[name]) for it in launches if it.libraries.get(name)}
        if len(versions) > 1:
            yield f"The runs differ in {name}: {words.listed(sorted(versions), MOST_NAMED)}."
    if any(it.case and it.case.verified == "none" for it in readings):
        yield "The program that made the logs did not check these results."


def curve_cautions(curve: Curve) -> list[str]:
    found = [*base_cautions(curve), *pooling_cautions(curve)]
    if any(abs(it.parts.whole_s / it.time_s.value - 1) > DRIFT for it in curve.measured):
        found.append(
            "The parts were timed after the samples, and at some point their sum is over "
            f"{words.percent(DRIFT)} from the time: the machine was not steady."
        )
    return found


def devices(trials: Sequence[Trial]) -> dict[str, list[str]]:
    """With the trials that had each. A CPU rank is only as large as its share of the cores."""
    names: dict[str, list[str]] = {}
    for trial in trials:
        kinds = {
            (rank.device, rank.threads if launch.backend == "cpu" else 0)
            for launch in (trial.run.launches if trial.run else ())
            for rank in launch.ranks
            if rank.device
        }
        for device, threads in sorted(kinds):
            share = f", {words.counted(threads, 'thread')} a rank" if threads > 0 else ""
            names.setdefault(device + share, []).append(trial.name)
    return names


def study_cautions(curves: Sequence[Curve], trials: Sequence[Trial]) -> Iterator[str]:
    measured = [curve for curve in curves if curve.measured]
    for name, plural in (
        ("source", "sources"),
        ("backend", "back ends"),
        ("device", "devices"),
        ("label", "labels"),
        ("ranks_per_node", "counts of ranks on a node"),
    ):
        values = dict.fromkeys(words.setting(name, it.settings.get(name)) for it in measured)
        if len(values) > 1:
            yield f"Each of these {plural} has its own curves: {words.listed(list(values), 8)}."
    kinds = devices(trials)
    if len({kind.rpartition(", ")[0] or kind for kind in kinds}) < len(kinds):
        yield (
            "CPU ranks differ in their threads, so the rate per device compares unlike things: "
            f"{'; '.join(kinds)}."
        )
    if by_mean := list(dict.fromkeys(it.workload for it in curves if it.by_mean)):
        yield f"Logs have only mean times, so all times of {words.listed(by_mean, 6)} are means."
    retests = {(t, c.case) for t in trials if t.run for c in t.run.cases if c.retest_of >= 0}
    if retests:
        yield f"Retests are not repeats, and are left out: {len(retests):,}."
    if measured and all(len(curve.points) < 2 for curve in curves):
        yield "No case was run in jobs of two sizes with like settings, so nothing scales here."
