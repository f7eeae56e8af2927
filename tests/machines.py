"""Made-up hardware for the launch checks: cards in sysfs, and a machine for hwloc."""

import json


def add_card(sysfs, name, path="pci0000:f0/0000:f1:00.0", gbit=400, vendor="0x15b3"):
    """An RDMA card at a path in the PCI tree. Its port is down if it has no speed."""
    device = sysfs / "devices" / path
    card = sysfs / "class/infiniband" / name
    device.mkdir(parents=True, exist_ok=True)
    (device / "vendor").write_text(vendor + "\n")
    (card / "ports/1").mkdir(parents=True)
    (card / "device").symlink_to(device)
    (card / "ports/1/state").write_text("4: ACTIVE\n" if gbit else "1: DOWN\n")
    (card / "ports/1/rate").write_text(f"{gbit or 10} Gb/sec (4X)\n")


def add_gpu(sysfs, pci, bridge):
    device = sysfs / "devices" / bridge / pci.lower()
    device.mkdir(parents=True)
    (sysfs / "bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (sysfs / "bus/pci/devices" / pci.lower()).symlink_to(device)


def hwloc_settings(path, sockets):
    """Each socket is a CPU and a GPU's address. Gives the environment that selects the machine."""

    def bitmap(numbers):
        bits = sum(1 << number for number in numbers)
        words = reversed(range(0, bits.bit_length(), 32))
        return ",".join(f"0x{bits >> shift & 0xFFFFFFFF:08x}" for shift in words)

    def sets(cpus, nodes):
        return " ".join(
            f'{kind}cpuset="{bitmap(cpus)}" {kind}nodeset="{bitmap(nodes)}"'
            for kind in ("", "complete_")
        )

    packages = "".join(
        f'<object type="Package" os_index="{node}" {sets([cpu], [node])}>'
        f'<object type="NUMANode" os_index="{node}" {sets([cpu], [node])} local_memory="4096"/>'
        f'<object type="PU" os_index="{cpu}" {sets([cpu], [node])}/>'
        f'<object type="PCIDev" pci_busid="{pci}" pci_type="0302 [10de:2330] [0000:0000] a1"/>'
        "</object>"
        for node, (cpu, pci) in enumerate(sockets)
    )
    whole = sets([cpu for cpu, _ in sockets], range(len(sockets)))
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="2.0">\n<object type="Machine" os_index="0" {whole}>{packages}</object>'
        "</topology>\n"
    )
    return {"HWLOC_COMPONENTS": "xml,stop", "HWLOC_XMLFILE": str(path)}


def problems(report):
    """A doctor's, by kind, less those that follow from the few cores of this machine."""
    found = json.loads(report) if isinstance(report, str) else report
    return {
        row["kind"]: row
        for row in found["problems"]
        if row["kind"] not in ("shared_core", "one_cpu")
    }
