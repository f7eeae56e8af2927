"""The report in headless Chromium."""

import re

import h5py
import pytest
import showcase
import studies
from browser import CHROMIUM, browser
from clustermark._cli import main

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

HOSTILE = '</title><img src="x"><script>console.error(1)</script>'
PRINTED_WIDTH = 680  # of A4 within the page's margins, in CSS pixels
BLANK_PICTURES = "[...document.images].filter(it => !it.naturalWidth).length"
OVERFLOWING = """[...document.querySelectorAll('table, dl, img, p')]
    .filter(it => it.getBoundingClientRect().right > innerWidth + 1).map(it => it.innerText)"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with browser(tmp_path_factory.mktemp("chromium")) as opened:
        yield opened


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = showcase.write(tmp_path_factory.mktemp("page") / "run.h5")
    with h5py.File(path, "r+") as file:
        file["launches/0"].attrs["label"] = HOSTILE
        file.attrs["exclude"] = ",".join(f"node{number}" for number in range(200))
    assert main(["report", str(path)]) == 0
    return path.with_suffix(".html")


def test_the_page_loads_nothing_and_draws_all_its_figures(chromium, page):
    visit = chromium.visit(page)
    assert (visit.requests, visit.complaints) == ([], [])
    assert chromium.evaluate("document.images.length") == 14
    assert chromium.evaluate(BLANK_PICTURES) == 0
    assert chromium.evaluate("document.title") == f"clustermark: {HOSTILE}"
    assert chromium.evaluate("document.querySelector('section').innerText").startswith("FAIL")
    assert (
        chromium.evaluate("[...document.links].map(it => !!document.querySelector(it.hash))")
        == [True] * 11
    )


def test_the_page_prints_within_its_paper(chromium, page):
    chromium.visit(page)
    assert 4 <= len(re.findall(rb"/Type /Page\b", chromium.printed())) <= 12
    chromium.call("Emulation.setEmulatedMedia", media="print")
    chromium.resize(PRINTED_WIDTH)
    assert chromium.evaluate(OVERFLOWING) == []
    chromium.resize(PRINTED_WIDTH // 4)
    assert chromium.evaluate(OVERFLOWING)


def test_a_studys_page_loads_nothing_and_fits_its_paper(chromium, tmp_path):
    """With intervals, an extrapolation and a note, its table is at its widest."""
    for nodes in (2, 4, 8, 16):
        for repeat, factor in enumerate((0.99, 1, 1.01), 1):
            status = "wrong" if (nodes, repeat) == (8, 3) else "ok"
            case = studies.strong(nodes, factor * (0.02 + 2 / nodes), 1, status=status)
            studies.write(tmp_path, nodes, [case], repeat, per_node=1, watts=500)
    page = tmp_path / "page.html"
    assert main(["scaling", str(tmp_path), "-o", str(page)]) == 0
    visit = chromium.visit(page)
    assert (visit.requests, visit.complaints) == ([], [])
    assert chromium.evaluate("document.images.length") == 3
    assert chromium.evaluate(BLANK_PICTURES) == 0
    assert "extrapolated: " in chromium.evaluate("document.body.innerText")
    chromium.call("Emulation.setEmulatedMedia", media="print")
    chromium.resize(PRINTED_WIDTH)
    assert chromium.evaluate(OVERFLOWING) == []


def test_these_checks_can_fail(chromium, page, tmp_path):
    """The page's own policy turns a request into a complaint; without it, the request is seen."""
    spoiled, picture = tmp_path / "spoiled.html", tmp_path / "elsewhere.svg"
    picture.write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')
    source = page.read_text().replace("</body>", f'<img src="{picture.name}"></body>')
    spoiled.write_text(source)
    assert "Content Security Policy" in str(chromium.visit(spoiled).complaints)
    assert chromium.evaluate(BLANK_PICTURES) == 1

    source = re.sub('<meta http-equiv="Content-Security-Policy".*>', "", source)
    spoiled.write_text(source.replace("</body>", "<script>console.error('oh')</script></body>"))
    visit = chromium.visit(spoiled)
    assert visit.requests == [picture.as_uri()]
    assert [complaint["type"] for complaint in visit.complaints] == ["error"]
