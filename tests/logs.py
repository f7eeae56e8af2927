"""Makes logs as nccl-tests and OSU print them, from figures that the tests then know."""

import json
import math
import random
from dataclasses import dataclass, field

# Theirs, ours, and the bytes of an element.
TYPES = {"int8": ("int8", 1), "half": ("fp16", 2), "float": ("fp32", 4), "double": ("fp64", 8)}
OURS = {"alltoall": "all_to_all", "alltoallv": "all_to_allv", "mulsum": "premulsum"}
REDUCING = ("all_reduce", "reduce", "reduce_scatter")
ROOTED = ("broadcast", "reduce", "gather", "scatter")
IN_SHARES = ("all_gather", "reduce_scatter", "alltoall", "gather", "scatter", "hypercube")
NEVER_IN_PLACE = ("alltoall", "alltoallv", "sendrecv")
OF_2019 = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce")
COLLECTIVES = (*OF_2019, "alltoall", "gather", "scatter", "sendrecv", "hypercube")


def size_and_count(name, asked, width, ranks):
    if name not in (*IN_SHARES, "alltoallv"):
        return asked // width * width, asked // width
    share = asked // ranks // 16 * 16
    return share * ranks, share // width


def rates(name, size, time_us, ranks):
    """algbw and busbw in GB/s, by today's definitions."""
    rate, others = size / time_us / 1e3, (ranks - 1) / ranks
    if name == "hypercube":
        return rate * others, rate * others
    shared = name in (*IN_SHARES, "alltoallv")
    return rate, rate * (2 * others if name == "all_reduce" else others if shared else 1)


def fitted(value, width):
    texts = [f"{value:{width}.{decimals}f}" for decimals in (2, 1, 0)]
    return next((text for text in texts if len(text) <= width), f"{value:{width}.1e}")


@dataclass
class Run:
    """One start of one of nccl-tests' programs. `year` chooses the layout."""

    name: str = "all_reduce"
    year: int = 2026
    hosts: tuple = ("n1", "n1", "n2", "n2")
    sizes: tuple = (1 << 20, 1 << 22, 1 << 24)
    type: str = "float"
    op: str = "sum"
    root: int = 0
    checked: bool = True
    groups: tuple = ()
    extras: bool = False  # -I and -S
    seed: int = 0
    wrong: dict = field(default_factory=dict)  # by size and placement

    @property
    def ranks(self):
        return self.groups.count(self.groups[0]) if self.groups else len(self.hosts)

    def halves(self):
        dice = random.Random(self.seed)
        for asked in self.sizes:
            size, count = size_and_count(self.name, asked, TYPES[self.type][1], self.ranks)
            for in_place in (False, True):
                time_us = 5 + size / 10 ** dice.uniform(2.5, 5.5)
                unchecked = not self.checked or (in_place and self.name in NEVER_IN_PLACE)
                algbw, busbw = rates(self.name, size, time_us, self.ranks)
                wrong = None if unchecked else self.wrong.get((asked, in_place), 0)
                yield dict(locals())

    def case_columns(self):
        """Headings, widths and values."""
        op = self.op if self.name in REDUCING else "sum" if self.name == "sendrecv" else "none"
        op = "" if op == "none" and (self.year <= 2022 or self.name == "hypercube") else op
        columns = [("type", 6 if self.year == 2019 else 8, self.type)]
        if self.year >= 2022 or self.name in (*REDUCING, "alltoall"):
            columns.append(("redop", 6, op))
        if self.year >= 2022 or self.name in ROOTED:
            columns.append(("root", 6, self.root if self.name in ROOTED else -1))
        return columns

    def header(self):
        lines = []
        if self.year >= 2025:
            lines.append("# nccl-tests version 2.19.6 nccl-headers=22809 nccl-library=22809")
            lines.append(f"# Collective test starting: {self.name}_perf")
        factor = self.sizes[1] // self.sizes[0] if len(self.sizes) > 1 else 2
        lines.append(
            f"# nThread 1 nGpus 1 minBytes {self.sizes[0]} maxBytes {self.sizes[-1]} step: "
            f"{factor}(factor) warmup iters: 5 iters: 20 validation: {self.checked:d} "
        )
        lines += ["#", "# Using devices"]
        for rank, host in enumerate(self.hosts):
            group = f" Group {self.groups[rank] if self.groups else 0:2}" * (self.year >= 2022)
            bus = f"0000:{rank + 16:02x}:00" if self.year >= 2025 else f"0x{rank + 16:02x}"
            lines.append(f"#  Rank {rank:2}{group} Pid    77 on {host:>10} device  0 [{bus}] GPU X")
        half = f"     time   algbw   busbw  {'#wrong' if self.year >= 2022 else 'error'}"
        half += "    i_min    i_max    i_p99    i_cv%" * self.extras
        named = "".join(f"  {heading:>{width}}" for heading, width, _ in self.case_columns())
        return [
            *lines,
            "#",
            f"#{'out-of-place':>74}{'in-place':>31}",
            f"#       size         count{named}{half}{half}{'   timestamp' * self.extras}",
            "#        (B)    (elements)     (us)  (GB/s)  (GB/s)     (us)  (GB/s)  (GB/s)",
        ]

    def figures(self, half):
        time_us, algbw, busbw, wrong = (half[n] for n in ("time_us", "algbw", "busbw", "wrong"))
        if self.year == 2019 and self.name in IN_SHARES:
            algbw = busbw
        check = "N/A" if wrong is None else f"{wrong:g}" if self.year >= 2022 else f"{wrong:.0e}"
        if self.year >= 2025:
            texts = [fitted(time_us, 7), fitted(algbw, 6), fitted(busbw, 6)]
        else:
            decimals = 0 if time_us > 1e4 else 1 if time_us > 100 else 2
            texts = [f"{time_us:7.{decimals}f}", f"{algbw:6.2f}", f"{busbw:6.2f}"]
        more = [fitted(time_us * share, 7) for share in (0.5, 2, 1.5)] + ["   4.00"]
        return "".join(f"  {text}" for text in (*texts, f"{check:>6}", *more * self.extras))

    def rows(self):
        """Each in the three pieces that are printed one after the other."""
        halves = list(self.halves())
        named = "".join(f"  {value:>{width}}" for _, width, value in self.case_columns())
        return [
            [
                f"{first['size']:12}  {first['count']:12}{named}",
                self.figures(first),
                self.figures(second) + "  2026-07-01 12:00:00" * self.extras,
            ]
            for first, second in zip(halves[::2], halves[1::2])
        ]

    def footer(self):
        failed = len(self.wrong)
        lines = [f"# Out of bounds values : {failed} {'FAILED' if failed else 'OK'}"]
        lines += ["# Avg bus bandwidth    : 1.5 ", "#"]
        return lines + [f"# Collective test concluded: {self.name}_perf"] * (self.year >= 2025)

    def text(self):
        return "\n".join([*self.header(), *map("".join, self.rows()), *self.footer(), ""])

    def json(self, *arguments, env=()):
        def figures(half):
            names = {"time": "time_us", "alg_bw": "algbw", "bus_bw": "busbw"}
            return {**{k: round(half[v], 6) for k, v in names.items()}, "nwrong": half["wrong"]}

        halves, named = list(self.halves()), {name: v for name, _, v in self.case_columns()}
        devices = [
            {"rank": rank, "group": 0, "hostname": host, "device_info": "GPU X"}
            for rank, host in enumerate(self.hosts)
        ]
        sweep = {"minimum_bytes": self.sizes[0], "maximum_bytes": self.sizes[-1], "step_factor": 4}
        results = [
            {
                **{name: first[name] for name in ("size", "count")},
                **{**named, "root": f"{named['root']:6}"},
                "out_of_place": figures(first),
                "in_place": figures(second),
                "actual_iterations": 20,
            }
            for first, second in zip(halves[::2], halves[1::2])
        ]
        blocking = str("-z" in arguments).lower()
        document = {
            "version": 3,
            "start_time": "2026-07-01 12:00:00",
            "args": [f"/opt/{self.name}_perf", *arguments],
            "env": env,
            "nccl_version": 22809,
            "config": {"ngpus": 1, **sweep, "blocking_collectives": blocking, "devices": devices},
            "results": results,
            "out_of_bounds": {"count": len(self.wrong)},
        }
        return json.dumps(document, separators=(",", ":"))

    def check(self, rows, some=False):
        """That these are this run's rows; or with `some`, its first ones."""
        halves = list(self.halves())
        assert len(rows) <= len(halves) if some else len(rows) == len(halves)
        for row, half in zip(rows, halves):
            params, metrics = row["params"], row["metrics"]
            assert (row["workload"], row["source"]) == (
                OURS.get(self.name, self.name),
                "nccl-tests",
            )
            assert (params["size"], params["in_place"]) == (half["asked"], half["in_place"])
            assert (metrics["size_bytes"], metrics["count"]) == (half["size"], half["count"])
            assert (params["dtype"], row["ranks"]) == (TYPES[self.type][0], self.ranks)
            assert params.get("op") == (
                OURS.get(self.op, self.op) if self.name in REDUCING else None
            )
            assert params.get("root") == (self.root if self.name in ROOTED else None)
            assert row["status"] == ("wrong" if half["wrong"] else "ok")
            if half["wrong"]:
                assert row["time_s"] is row["busbw_bytes_per_s"] is None
                continue
            assert row["verified"] == ("none" if half["wrong"] is None else "full")
            coarse = half["time_us"] >= 1e7 - 1
            time_us = row["time_mean_s"] * 1e6
            assert math.isclose(time_us, half["time_us"], rel_tol=0.05 if coarse else 1.1e-3)
            for ours, theirs in (("bytes_per_s", "algbw"), ("busbw_bytes_per_s", "busbw")):
                slack = 0.011 * coarse
                assert math.isclose(row[ours] / 1e9, half[theirs], rel_tol=1.1e-3, abs_tol=slack)


def random_run(dice, years=(2019, 2021, 2022, 2026)):
    year = dice.choice(years)
    name = dice.choice(OF_2019 if year == 2019 else COLLECTIVES)
    ranks = dice.choice((2, 4, 8, 16) if name == "hypercube" else (2, 3, 4, 6, 8, 10))
    hosts = dice.choice((("gpu-a", "gpu-b"), ("10-0-0-1", "10-0-0-2"), ("e5",)))
    first = dice.choice((1, 8, 1000, 1 << 16, 1 << 29))
    sizes = tuple(first * 4**step for step in range(dice.randint(2, 5)))
    checked = dice.random() < 0.8
    return Run(
        name,
        year,
        tuple(hosts[rank * len(hosts) // ranks] for rank in range(ranks)),
        sizes,
        dice.choice(list(TYPES)),
        dice.choice(("sum", "max", "mulsum")),
        dice.randrange(ranks),
        checked,
        extras=year >= 2025 and dice.random() < 0.3,
        seed=dice.random(),
        wrong={(sizes[-1], False): 30} if checked and dice.random() < 0.2 else {},
    )


def osu(title, heading, rows, *comments):
    lines = [f"{size:<10}" + "".join(f"{cell:>20}" for cell in cells) for size, *cells in rows]
    return "\n".join(["", f"# OSU {title}", *comments, f"# Size     {heading}", *lines, ""])
