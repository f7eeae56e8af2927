"""How often `compare` raises a false alarm, and finds a slowdown: docs/compare.md's table.

    PYTHONPATH=analysis python3 tests/compare_rates.py [TRIALS]

A trial gives `compare` runs of 200 cases on 8 GPUs, with its default settings. They are read from
one synthetic file, and only their times are replaced.
"""

import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import synthetic
from clustermark._compare.comparison import compare
from clustermark._results import Case, Launch, read_run
from clustermark._verbs.compare import NOISE, THRESHOLD

CASES, GPUS, SLOWDOWN = 200, 8, 1.1
# Each gives the relative error of every case in one run.
NOISES = {
    "1%": lambda random: random.normal(0, 0.01, CASES),
    "1%, shared by a run's cases": lambda random: np.full(CASES, random.normal(0, 0.01)),
    "1%, heavy-tailed": lambda random: 0.01 * random.standard_t(5, CASES) / np.sqrt(5 / 3),
    "0.3% to 5%, by case": lambda random: random.normal(0, np.geomspace(0.003, 0.05, CASES)),
    "2%": lambda random: random.normal(0, 0.02, CASES),
}
# With so many files a side.
ROWS = sorted(
    [*((it, 1) for it in NOISES), ("1%", 2), ("1%", 3), ("2%", 3), ("0.3% to 5%, by case", 3)],
    key=lambda row: list(NOISES).index(row[0]),
)


@dataclass(frozen=True)
class CaseInMemory(Case):
    arrays: dict = field(default_factory=dict)

    def array(self, name):
        return self.arrays[name]


class LaunchInMemory(Launch):
    def rows(self, table):
        return []


def pattern(folder):
    """Half of the cases have a time for each GPU."""
    cases = [synthetic.gemm(1e-3, m=1024 + i) for i in range(CASES // 2)]
    cases += [synthetic.all_reduce(1e-3, size=1024 + i) for i in range(CASES // 2)]
    run = read_run(synthetic.write(Path(folder) / "pattern.h5", cases, GPUS))
    return replace(run, launches=[LaunchInMemory(**vars(run.launch))])


def with_times(run, times_s, random):
    """Each GPU differs from its case by a further 0.3%."""
    ranks, medians_s = np.arange(GPUS), times_s[:, None] * random.normal(1, 0.003, (CASES, GPUS))
    cases = [
        CaseInMemory(
            **{**vars(case), "time_s": time_s}, arrays={"rank": ranks, "rank_median_s": own}
        )
        for case, time_s, own in zip(run.cases, times_s.tolist(), medians_s)
    ]
    return replace(run, cases=cases)


def trial(run, files, noise, random, slowed=None):
    sides = []
    for side, count in enumerate(files):
        true_s = np.where(side & (np.arange(CASES) == slowed), SLOWDOWN, 1) * 1e-3
        times_s = (true_s * np.exp(NOISES[noise](random)) for _ in range(count))
        sides.append([with_times(run, each, random) for each in times_s])
    return compare(*sides, THRESHOLD, NOISE)


def rates(run, files, noise, trials):
    """Of trials on like runs, how many failed; of those with one case slowed, how many named it."""
    random = np.random.default_rng(1)
    alarms = sum(trial(run, files, noise, random).verdict != "OK" for _ in range(trials))
    slowed = random.integers(CASES, size=trials)
    found = sum(trial(run, files, noise, random, i).results[i].outcome == "slower" for i in slowed)
    return alarms, found


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 300
    with tempfile.TemporaryDirectory() as folder:
        run = pattern(folder)
    for noise, count in ROWS:
        alarms, found = (f"{it / trials:.1%}" for it in rates(run, (count, count), noise, trials))
        print(f"| {noise} | {count} | {alarms} | {found} |", flush=True)
