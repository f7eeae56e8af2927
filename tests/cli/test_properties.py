"""Seeded properties of the importers and of the parser of sweeps. A launch tries many inputs."""

import itertools
import random
import re
from collections import defaultdict

import pytest
from logs import OURS, osu, random_run

SEEDS = (1, 2)
# What launchers and log collectors put before a line, from its number.
PREFIXES = (
    lambda line: "",
    lambda line: "[1,0]<stdout>:",
    lambda line: "[prterun-n1-99@1,0]<stdout>: ",
    lambda line: " 0: ",
    lambda line: "[0] ",
    lambda line: "n1: ",
    lambda line: f"2026-07-01T12:{line // 60 % 60:02}:{line % 60:02}.{line:06}Z ",
    lambda line: f"Wed Jul  1 12:00:{line % 60:02} 2026[1,0]<stdout>:",
    lambda line: f"\x1b[32m[pod/a-{0}/main]\x1b[0m [{line / 7:9.3f}] ",
)
DEBUG = (
    "{host}:77:78 [0] NCCL INFO Channel 00/02 :    0   1   2   3",
    "[2026-07-01 12:00:00] {host}:77:77 [0] NCCL INFO 128 4 nodes 1.5 2.5 3.5 4.5",
    "\n{host}:77:79 [1] misc/socket.cc:49 NCCL WARN retrying 1 2 3",
)
NOISE = (
    "",
    "NCCL version 2.28.9+cuda13.0",
    "Warning: added 'n2' to 2 known hosts.",
    "job 12 of 40",
)


def with_debug(dice, run):
    """The run's lines, with NCCL's own wherever they can come, in mid-row too."""

    def debug():
        return dice.choice(DEBUG).format(host=dice.choice(run.hosts)) + "\n"

    lines = [line + "\n" + debug() * (dice.random() < 0.2) for line in run.header()]
    for first, second, third in run.rows():
        gaps = [debug() * dice.choice((0, 0, 1, 2)) for _ in range(2)]
        lines.append(first + gaps[0] + second + gaps[1] + third + "\n")
    return "".join(lines).splitlines() + run.footer()


def dressed(dice, lines):
    prefix = dice.choice(PREFIXES)
    text = ""
    for number, line in enumerate(lines):
        if prefix is PREFIXES[1] and line and dice.random() < 0.3:
            cut = dice.randrange(len(line))
            line = line[:cut] + prefix(number) + line[cut:]
        text += prefix(number) + line + "\n" + (dice.choice(NOISE) + "\n") * (dice.random() < 0.1)
    text = text.replace("\n", dice.choice(("\n", "\n", "\r\n", "\r\r\n")))
    return text.encode(dice.choice(("utf-8", "utf-8", "utf-8-sig", "utf-16")))


def echo(run):
    return [f"+ srun ./{run.name}_perf -b 8"] * (run.year < 2025)


def import_all(clustermark, logs, *options):
    """Gives the exit status, and the rows and the warnings by the number of their log."""
    for number, data in enumerate(logs):
        (clustermark.folder / str(number)).write_bytes(data)
    path = clustermark.folder / "out.h5"
    outcome = clustermark("import", *range(len(logs)), *options, "-o", path, "--force", path=path)
    assert outcome.status in (0, 3), outcome.err
    rows, warnings = defaultdict(list), defaultdict(list)
    for row in clustermark("show", path, "--format=json").rows:
        rows[int(row["metrics"]["log"])].append(row)
    with outcome.file() as results:
        for launch in results["launches"].values():
            for text in launch["warnings"]["text"] if "warnings" in launch else ():
                warnings[int(text.split(b":")[0])].append(text.decode())
    return outcome.status, rows, warnings


def by_test(rows):
    return [list(some) for _, some in itertools.groupby(rows, lambda row: row["metrics"]["test"])]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_mess_changes_a_row(clustermark, seed):
    dice = random.Random(seed)
    files = [[random_run(dice) for _ in range(dice.randint(1, 3))] for _ in range(30)]
    logs = [
        dressed(dice, [line for run in runs for line in echo(run) + with_debug(dice, run)])
        for runs in files
    ]
    for _ in range(5):
        files.append([random_run(dice, [2026]) for _ in range(2)])
        logs.append("\n".join(run.json() for run in files[-1]).encode())
    # Several nodes' tests at once, as pdsh gives them.
    for _ in range(5):
        files.append([random_run(dice, [2026]) for _ in range(3)])
        each = [
            [f"n{i}: {line}" for line in with_debug(dice, run)] for i, run in enumerate(files[-1])
        ]
        turns = [i for i, lines in enumerate(each) for _ in lines[1:]]
        dice.shuffle(turns)
        logs.append("\n".join(each[i].pop(0) for i in [0, 1, 2, *turns]).encode())
    status, rows, warnings = import_all(clustermark, logs)
    assert (status, dict(warnings)) == (0, {})
    for number, runs in enumerate(files):
        assert len(by_test(rows[number])) == len(runs)
        for run, some in zip(runs, by_test(rows[number])):
            run.check(some)
            assert some[0]["nodes"] == len(set(run.hosts))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_log_cut_anywhere_is_failed_and_has_no_false_row(clustermark, seed):
    dice = random.Random(seed)
    runs, logs = [random_run(dice, [2026]) for _ in range(80)], []
    for number, run in enumerate(runs):
        text, start, end = run.text(), "# nThread", "# Out of"
        if number % 2:
            text, start, end = run.json(), '"env"', '"out_of_bounds'
        logs.append(text[: dice.randint(text.index(start), text.index(end))].encode())
    _, rows, _ = import_all(clustermark, logs)
    for number, run in enumerate(runs):
        *kept, last = rows[number]
        run.check(kept, some=True)
        assert (last["status"], last["workload"]) == ("failed", OURS.get(run.name, run.name))
    assert sum(map(len, rows.values())) > 2 * len(runs)


def spoil(dice, line):
    words = line.split()
    at = dice.randrange(len(words))
    words[at] = dice.choice(("", "x" + words[at], words[at] + ",5", "-", f"{words[at]} 1.00"))
    return " ".join(words)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_spoilt_row_is_reported_by_its_line(clustermark, seed):
    dice, runs, logs, numbers = random.Random(seed), [], [], []
    for number in range(80):
        run = random_run(dice, [2026])
        run.extras = False
        runs.append(run)
        rows = [(8 << step, f"{dice.uniform(1, 99):.2f}") for step in range(4)]
        text = run.text() if number % 2 else osu("MPI Latency Test v7.4", "Latency (us)", rows)
        lines = text.splitlines()
        at = dice.choice([i for i, line in enumerate(lines) if re.match(r" *\d", line)])
        lines[at] = spoil(dice, lines[at])
        logs.append("\n".join([*lines, ""]).encode())
        numbers.append(at + 1)
    status, rows, warnings = import_all(clustermark, logs)
    assert status == 3
    for number, line in enumerate(numbers):
        if not any(re.search(rf"(:|line ){line}\b", text) for text in warnings[number]):
            runs[number].check(rows[number])  # A blank redop is as good as none.
        assert len({row["metrics"]["line"] for row in rows[number]} - {line}) >= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_no_mess_changes_a_row_of_osu(clustermark, seed):
    dice, logs, expected = random.Random(seed), [], []
    kinds = {"Allreduce": 1, "Reduce_scatter": 1, "Allgather": 6, "Scatter": 6}
    for _ in range(30):
        lines = []
        expected.append([])
        for title in dice.sample(list(kinds), 2):
            rows = [(4 << step, f"{10 ** dice.uniform(-1, 6):.2f}") for step in range(5)]
            lines += osu(f"MPI {title} Latency Test v7.4", "Avg Latency(us)", rows).splitlines()
            expected[-1] += [(size * kinds[title], pytest.approx(float(t))) for size, t in rows]
        logs.append(dressed(dice, lines))
    status, rows, warnings = import_all(clustermark, logs, "--ranks", 6)
    assert (status, dict(warnings)) == (0, {})
    for number, wanted in enumerate(expected):
        assert [(row["params"]["size"], row["time_s"] * 1e6) for row in rows[number]] == wanted


def spelled(dice, value):
    forms = [str(value), f" {value} "]
    for shift, letter in ((10, "K"), (20, "m"), (30, "GiB")):
        if value % (1 << (shift - 1)) == 0:
            forms.append(f"{value / (1 << shift)}{letter}")
    return dice.choice(forms + [f"{value // 1000}e3"] * (value % 1000 == 0))


def random_sweep(dice):
    """Text, and the values that it stands for."""
    items, values = [], []
    for _ in range(dice.randint(1, 3)):
        first = dice.randint(1, 9) * dice.choice((1, 1000, 1 << 9, 1 << 20, 1 << 30))
        step, count = dice.choice((2, 2, 3, 10)), dice.randint(1, 5)
        adds = dice.random() < 0.4
        step = dice.randint(1, 4) * first if adds else step
        taken = [first + step * i if adds else first * step**i for i in range(count + 1)]
        last = dice.choice((taken[-2], taken[-1] - 1))
        by = f":+{spelled(dice, step)}" if adds else f":x{step}" * (step != 2)
        whole = f"{spelled(dice, first)}..{spelled(dice, last)}{by}"
        items.append(whole if count > 1 else spelled(dice, first))
        values += taken[:-1]
    return ",".join(items), list(dict.fromkeys(values))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sweep_gives_the_values_that_it_spells(clustermark, seed):
    dice = random.Random(seed)
    sweeps = [random_sweep(dice) for _ in range(100)]
    cases = [
        {"workload": "broadcast", "size": text, "seed": number, "root": "0..1:+1"}
        for number, (text, _) in enumerate(sweeps)
    ]
    rows = clustermark.run(clustermark.suite(*cases), "--dry-run", "--ranks", 2).rows
    assert [tuple(row["params"][name] for name in ("seed", "root", "size")) for row in rows] == [
        (number, root, size)
        for number, (_, values) in enumerate(sweeps)
        for root in (0, 1)
        for size in values
    ]


def test_a_spoilt_sweep_is_refused_by_name(clustermark):
    dice = random.Random(SEEDS[0])
    for _ in range(10):
        text = random_sweep(dice)[0]
        at = dice.randint(0, len(text))
        text = text[:at] + dice.choice((",,", "q", "....", "::", ",-", ",9e19,", "/")) + text[at:]
        outcome = clustermark.run("broadcast", f"size={text}", "--dry-run")
        assert outcome.status == 2 and f"size={text[:60]}: " in outcome.err, text
