"""Made-up RAPL counters, in the sysfs that a test gives the program."""

import shutil
import threading
import time
from contextlib import contextmanager


@contextmanager
def rapl_counters(program, watts):
    """`watts` has a function for each zone's name. Its counter rises by what that gives."""
    top = program.folder / "sys/class/powercap"
    zones = {top / f"intel-rapl:{number}": name for number, name in enumerate(watts)}
    for zone, name in zones.items():
        zone.mkdir(parents=True)
        for file, text in {"name": name, "max_energy_range_uj": 10**15, "energy_uj": 0}.items():
            (zone / file).write_text(f"{text}\n")
    stop = threading.Event()

    def count():
        joules, last_s = dict.fromkeys(zones, 0), time.monotonic()
        while not stop.wait(0.005):
            now_s = time.monotonic()
            for zone, name in zones.items():
                joules[zone] += watts[name]() * (now_s - last_s)
                (zone / "next").write_text(f"{int(1e6 * joules[zone])}\n")
                (zone / "next").replace(zone / "energy_uj")
            last_s = now_s

    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        for zone in zones:
            shutil.rmtree(zone)
