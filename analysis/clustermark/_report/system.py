"""What the run ran on, and with which settings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from .. import _words as words
from .._groups import grouped
from .._results import Launch, Rank, Run
from .grid import Grid, make_grid

MOST_ROWS = 16
MOST_LAUNCHES = 100
MOST_SETTINGS = 100


def known(number: int) -> str:
    return str(number) if number >= 0 else words.NOTHING


def distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def facts(launch: Launch) -> dict[str, str]:
    """What ran where and when. An empty one does not apply."""
    hosts = distinct(rank.host for rank in launch.ranks)
    devices = distinct(rank.device for rank in launch.ranks)
    size = f"{words.counted(len(launch.ranks), 'rank')} on {words.counted(len(hosts), 'node')}"
    return {
        "Where": f"{size}: {words.listed(hosts, 4)}" if hosts else "",
        "Device": f"{words.listed(devices, 3)} ({launch.backend})" if devices else "",
        "Started": launch.time.replace("T", " ").replace("Z", " UTC"),
        "Slurm job": launch.slurm_job,
        "Command": launch.command,
    }


def launch_row(run: Run) -> dict[str, str]:
    known_facts, cases = facts(run.launch), run.cases
    first, last = (cases[0].case, cases[-1].case) if cases else ("none", "none")
    return {
        "launch": str(run.launch.number),
        "cases": str(first) if first == last else f"{first} to {last}",
        "where": known_facts["Where"],
        "started": known_facts["Started"],
        "Slurm job": run.launch.slurm_job,
        "ending": str(run.launch.ending.get("text", "")),
    }


def launches(run: Run) -> Grid:
    return make_grid([launch_row(each) for each in run.by_launch()], most=MOST_LAUNCHES)


def peaks(launch: Launch) -> str:
    flops = launch.peaks.get("flops_per_s", {})
    rates = [f"{dtype} {words.si(rate, 'FLOP/s')}" for dtype, rate in flops.items() if rate]
    if launch.peaks.get("bytes_per_s"):
        rates.append(f"memory {words.si(launch.peaks['bytes_per_s'], 'B/s')}")
    source = launch.peaks.get("source")
    return ", ".join(rates) + (f" ({source})" if source else "")


def network(launch: Launch) -> str:
    """What NCCL chose."""
    chosen = launch.network
    direct = {True: "GPUDirect RDMA", False: "no GPUDirect RDMA", None: ""}
    plugin = f"plug-in {chosen['plugin']}" if chosen.get("plugin") else ""
    known = (
        chosen.get("transport"),
        chosen.get("devices"),
        plugin,
        direct[chosen.get("gpu_direct")],
    )
    return "; ".join(str(fact) for fact in known if fact)


def details(launch: Launch) -> dict[str, str]:
    scopes = Counter(meter.scope for meter in launch.meters)
    return {
        "clustermark": f"{launch.version} ({launch.build})",
        **{name: str(version) for name, version in launch.libraries.items()},
        "NCCL's network": network(launch),
        "Peak rates": peaks(launch),
        "Meters": ", ".join(words.counted(n, f"{scope} meter") for scope, n in scopes.items()),
        "No power figures": str(launch.attributes.get("no_meter_reason", "")),
    }


def kind_row(ranks: list[Rank]) -> dict[str, str]:
    first = ranks[0]
    return {
        "ranks": f"{len(ranks):,}",
        "hosts": words.listed(distinct(rank.host for rank in ranks), 3),
        "device": first.device,
        "threads": known(first.threads),
        "instructions": first.isa,
        "driver": first.driver,
        "kernel": first.kernel,
    }


def kinds(launch: Launch) -> Grid:
    """Ranks that are alike share a row, so that an odd one stands out among thousands."""
    alike = grouped(launch.ranks, lambda it: (it.device, it.threads, it.isa, it.driver, it.kernel))
    return make_grid([kind_row(ranks) for ranks in alike.values()], most=MOST_ROWS)


def placement(launch: Launch) -> Grid:
    rows = [
        {
            "rank": str(rank.rank),
            "host": rank.host,
            "CPUs": rank.cpus,
            "NUMA node": known(rank.numa_node),
            "PCI": rank.pci,
            "UUID": rank.uuid,
            "NIC": rank.nic,
            "switch": rank.switch,
        }
        for rank in launch.ranks
    ]
    return make_grid(rows, most=MOST_ROWS)


def environment(launch: Launch) -> Grid:
    uneven = {setting.name for setting in launch.environment if setting.ranks}
    rows = [
        {
            "name": setting.name,
            "value": setting.value if setting.set else "(not set)",
            "ranks": setting.ranks or ("the others" if setting.name in uneven else ""),
        }
        for setting in launch.environment
    ]
    return make_grid(rows, most=MOST_SETTINGS)
