"""What else differs between the old runs and the new: software, settings, hardware and limits."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _words as words
from .._lists import host_list
from .._results import Launch, Run
from .devices import every_rank

UNSET = "unset"
RANK_COLUMNS = {
    **{name: name for name in ("device", "driver", "kernel", "network")},
    **{"isa": "instruction set", "threads": "threads per rank"},
}
HEALTH_COLUMNS = {
    "power_limit_w": "GPU power limit (W)",
    "max_clock_mhz": "highest clock (MHz)",
    "max_memory_clock_mhz": "highest memory clock (MHz)",
    "application_clock_mhz": "application clock (MHz)",
    "application_memory_clock_mhz": "application memory clock (MHz)",
    "pcie_width": "PCIe lanes",
    "nvlinks_up": "NVLinks up",
    "ecc_enabled": "ECC",
    "mig": "MIG",
}
NETWORK = ("transport", "plugin", "provider", "gpu_direct", "config_files")
# These differ between any two jobs, or are said by the hosts.
PASSING_SETTINGS = (
    *("SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_NODELIST", "SLURM_JOB_NUM_NODES"),
    *("SLURM_NTASKS", "SLURM_STEP_ID", "SLURM_RESTART_COUNT", "CUDA_VISIBLE_DEVICES"),
)

# By name and value, the hosts that have it; the empty name for all.
Facts = dict[str, dict[str, set[str]]]


@dataclass(frozen=True)
class Change:
    what: str
    old: str
    new: str


def word(value: Any) -> str:
    """Empty if it is not known."""
    if isinstance(value, float):
        return f"{value:g}" if math.isfinite(value) else ""
    return "" if value is None or value == -1 else words.setting("", value)


def launch_facts(launch: Launch) -> Iterator[tuple[str, Any, str]]:
    source = launch.attributes.get("source") or "measured"
    yield "source", source, ""
    yield "back end", launch.backend, ""
    if source == "measured":
        yield "clustermark", launch.version, ""
        yield "build", launch.build, ""
        yield (
            "launch warnings",
            ", ".join(sorted({it.kind for it in launch.warnings})) or "none",
            "",
        )
    for name, version in launch.libraries.items():
        yield name, version, ""
    for name in NETWORK:
        yield f"NCCL's {name.replace('_', ' ')}", launch.network.get(name), ""
    for column, name in RANK_COLUMNS.items():
        for value, host in {(getattr(rank, column), rank.host) for rank in launch.ranks}:
            yield name, value, host
    for meter in launch.meters:
        scope = "GPU" if meter.scope == "gpu" else meter.scope
        yield f"{scope} power limit (W)", meter.power_limit_w, meter.host
    for row in launch.rows("health"):
        for column, name in HEALTH_COLUMNS.items():
            yield name, row.get(column), row["host"]
    for row in launch.rows("ports"):
        yield "port rate (Gbit/s)", row["bits_per_s"] / 1e9, row["host"]


def settings_known(launch: Launch) -> bool:
    """A text log does not say what was set."""
    return bool(launch.environment) or launch.attributes.get("source", "measured") == "measured"


def gather(runs: Sequence[Run], settings: set[str]) -> Facts:
    facts: Facts = defaultdict(lambda: defaultdict(set))
    for launch in (launch for run in runs for launch in run.launches):
        for name, value, host in launch_facts(launch):
            if text := word(value):
                facts[name][text].add(host)
        for name in sorted(settings) if settings_known(launch) else ():
            values = [it.value if it.set else UNSET for it in launch.environment if it.name == name]
            for value in values or [UNSET]:
                facts[name][value or '""'].add("")
    return facts


def described(values: dict[str, set[str]]) -> str:
    """The commonest value first, and where the others are."""
    first, *others = sorted(values, key=lambda value: (-len(values[value]), value))
    rest = [f"{it} on {hosts}" if (hosts := host_list(values[it])) else it for it in others]
    return "; ".join([first, *rest])


def differs(old: dict[str, set[str]], new: dict[str, set[str]]) -> bool:
    both = set().union(*old.values()) & set().union(*new.values())
    return old.keys() != new.keys() or any(old[it] & both != new[it] & both for it in old)


def hardware_changes(old: Sequence[Run], new: Sequence[Run]) -> Iterator[Change]:
    before, after = ({rank.host for rank in every_rank(side)} - {""} for side in (old, new))
    if before and after and before != after:
        shared = f", and {len(before & after):,} in both" if before & after else ""
        only = (host_list(hosts) or "no others" for hosts in (before - after, after - before))
        yield Change("hosts", *(text + shared for text in only))
    gpus = [{(it.host, it.uuid) for it in every_rank(side) if it.uuid} for side in (old, new)]
    both = {host for host, _ in gpus[0]} & {host for host, _ in gpus[1]}
    gone, come = (
        [f"{uuid} in {host}" for host, uuid in sorted(a - b) if host in both]
        for a, b in (gpus, gpus[::-1])
    )
    if gone or come:
        yield Change("GPUs", *(words.listed(it, 8) or "no others" for it in (gone, come)))


def find_changes(old: Sequence[Run], new: Sequence[Run]) -> list[Change]:
    """What only one side knows is no change."""
    launches = [launch for run in (*old, *new) for launch in run.launches]
    names = {setting.name for launch in launches for setting in launch.environment}
    settings = names.difference(PASSING_SETTINGS)
    before, after = gather(old, settings), gather(new, settings)
    changed = [name for name in before if name in after and differs(before[name], after[name])]
    changes = [Change(name, described(before[name]), described(after[name])) for name in changed]
    return [*hardware_changes(old, new), *changes]
