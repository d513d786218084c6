"""Parse the HTML report, and read values from its tables and plots."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np

from metaml.report import render_report


class TreeParser(HTMLParser):
    """Builds a tree, and fails on tags that do not balance."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "br"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parse_html(html):
    parser = TreeParser()
    parser.feed(html)
    return parser.tree.close()


def render_section(result, anchor, held_out=None):
    return parse_html(render_report(result, held_out)).find(f".//section[@id='{anchor}']")


def get_text(node):
    return "".join(node.itertext())


def get_rows(node):
    return [[get_text(cell) for cell in row] for row in node.findall(".//tbody/tr")]


def get_vertices(plot, css):
    points = plot.find(f".//polyline[@class='{css}']").get("points").split()
    return np.array([point.split(",") for point in points], dtype=float).reshape(-1, 2)


def convert_to_data_coordinates(plot, coordinates):
    """Convert percentages to data values, using only the positions and labels of the ticks."""
    values = []
    for axis, anchor, percentages in zip(
        "xy", ("middle", "end"), np.transpose(coordinates), strict=True
    ):
        ticks = plot.findall(f".//text[@text-anchor='{anchor}']")
        positions = [float(tick.get(axis).rstrip("%")) for tick in ticks]
        labels = [float(tick.text.replace(",", "")) for tick in ticks]
        values.append(np.polyval(np.polyfit(positions, labels, 1), percentages))
    return np.transpose(values)


def get_marker_points(plot, css):
    circles = plot.findall(f".//circle[@class='{css}']")
    return convert_to_data_coordinates(
        plot, [[float(marker.get(key)[:-1]) for key in ("cx", "cy")] for marker in circles]
    )
