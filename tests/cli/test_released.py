"""Files that earlier builds wrote still give what they gave.

75c0b68.h5.gz is older than make_released.py: a run by that commit on 2 CPU ranks, with what its
`show` printed.
"""

import gzip
import json
import re

import h5py
import pytest
from released import FILE, READERS, RELEASED, RESUMED, unpack

NAMES = sorted(path.name.removesuffix(".tar.gz") for path in RELEASED.glob("*.tar.gz"))
ADVICE = "the format has grown: add a file that has it, with tests/make_released.py"


def differences(then, now, where=""):
    """An object may gain members."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            yield from differences(value, now.get(name, "nothing"), f"{where}/{name}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now)):
            yield from differences(*pair, f"{where}/{index}")
    elif now != (pytest.approx(then, rel=1e-9, abs=0) if isinstance(then, float) else then):
        yield f"{where} was {then}, and is {now}"


@pytest.mark.parametrize("name", NAMES)
def test_every_reader_gives_what_it_gave(clustermark, name):
    unpack(name, clustermark.folder)
    now = {reader: read(clustermark) for reader, read in READERS.items()}
    assert list(differences(json.loads((RELEASED / f"{name}.json").read_text()), now)) == []


def test_an_unfinished_run_is_resumed(clustermark):
    unpack("format1-parts", clustermark.folder)
    before = READERS["show"](clustermark)
    done = clustermark(*RESUMED, "--format=json")
    assert (done.status, len(done.rows), done.rows[:3]) == (0, 4, before), done.err
    assert READERS["show"](clustermark) == done.rows


def names_in(path):
    """Of its datasets, attributes and columns, with N for a launch's or a case's number."""
    names = set()

    def collect(place, item):
        place = re.sub(r"\d+", "N", place)
        columns = getattr(getattr(item, "dtype", None), "names", None) or ()
        names.update([place], (f"{place}.{name}" for name in (*item.attrs, *columns)))

    with h5py.File(path) as file:
        collect("", file)
        file.visititems(collect)
        return names | {f"format_version {file.attrs['format_version']}"}


@pytest.fixture(scope="module")
def covered(tmp_path_factory):
    folders = [unpack(name, tmp_path_factory.mktemp(name)).parent for name in NAMES]
    return set().union(
        *(names_in(path) for it in folders for path in it.rglob("*.h5") if path.is_file())
    )


def test_they_have_every_column_of_every_table(clustermark, covered):
    tables = {}
    for place, _, column in (name.partition(".") for name in covered):
        tables.setdefault(place, set()).add(column)
    source = "".join(path.read_text() for path in clustermark.source.glob("src/results/*.c"))
    declared = re.findall(r"struct cm_column \w+\[\] = \{(.*?)\};", source, re.DOTALL)
    assert len(declared) >= 18
    for table in declared:
        columns = set(re.findall(r'\b[A-Z]+\("?(\w+)', table))
        assert columns and any(columns <= it for it in tables.values()), (columns, ADVICE)


def test_they_have_the_version_and_every_name_of_a_new_file(clustermark, covered):
    done = clustermark.run(
        "pipelined_gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples=1", ranks=2
    )
    assert names_in(done.path) - covered == set(), ADVICE


def test_every_name_in_them_is_documented(clustermark, covered):
    manual = "".join(
        (clustermark.source / f"docs/{it}.md").read_text() for it in ("file-format", "judge")
    )
    names = {word for name in covered for word in re.findall(r"[a-z]\w*", name)}
    assert len(names) > 250 and names - set(re.findall(r"\w+", manual)) == set()


def test_the_first_release_is_shown_judged_and_reported(clustermark):
    rows = json.loads((RELEASED / "75c0b68.json").read_text())
    (clustermark.folder / FILE).write_bytes(
        gzip.decompress((RELEASED / "75c0b68.h5.gz").read_bytes())
    )
    assert list(differences(rows, READERS["show"](clustermark))) == []
    verdict = READERS["check"](clustermark)
    assert (verdict["verdict"], verdict["devices"]) == ("INCOMPLETE", 2)
    assert [finding["kind"] for finding in verdict["findings"]] == ["untested"]
    assert READERS["report"](clustermark)["amounts"]["results"].keys() >= {"941 ns", "551 MB/s"}
