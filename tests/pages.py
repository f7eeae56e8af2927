"""Reads a report as a browser would show it."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    """The page's text, table rows and pictures, each by the id of its section."""

    def __init__(self, path):
        super().__init__()
        self.source = path.read_text(encoding="utf-8")
        self.text, self.rows, self.pictures = {"": ""}, {}, {}
        self.tags, self.section, self.cells = [], "", None
        self.headings = range(100)
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "section":
            self.section = attributes["id"]
            self.text[self.section] = ""
        elif tag == "tr":
            self.cells = []
        elif tag in ("th", "td"):
            self.cells.append("")
        elif tag == "img":
            picture = ElementTree.fromstring(base64.b64decode(attributes["src"].split(",")[1]))
            self.pictures.setdefault(self.section, []).append(picture)

    def handle_endtag(self, tag):
        if tag == "section":
            self.section = ""
        elif tag == "thead":
            self.headings = self.rows[self.section].pop().values()
        elif tag == "table":
            self.headings = range(100)
        elif tag == "tr":
            row = dict(zip(self.headings, map(str.strip, self.cells)))
            self.rows.setdefault(self.section, []).append(row)
            self.cells = None

    def handle_data(self, data):
        self.text[self.section] += data
        if self.cells:
            self.cells[-1] += data

    @property
    def sections(self):
        return set(self.text) - {""}

    def picture_text(self, section):
        return [text for picture in self.pictures[section] for text in picture.itertext()]
