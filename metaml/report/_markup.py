"""HTML as an element tree, so that serialization escapes all text and attributes."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, tostring

Content = Element | str


def create_element(
    tag: str, css_class: str = "", /, *children: Content, **attributes: object
) -> Element:
    """Create an element. Underscores in the names of `attributes` become hyphens."""
    node = Element(tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    if css_class:
        node.set("class", css_class)
    for child in children:
        if not isinstance(child, str):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + child
        else:
            node.text = (node.text or "") + child
    return node


def serialize_html(node: Element) -> str:
    """Return ASCII with character references, so that any file encoding can hold any name."""
    return tostring(node, encoding="us-ascii", method="html").decode("ascii")


def create_note(text: str) -> Element:
    return create_element("p", "note", text)


def create_collapsible(summary: str, *children: Content) -> Element:
    return create_element("details", "", create_element("summary", "", summary), *children)


def create_table(css_classes: dict[str, str], rows: Iterable[Sequence[Content]]) -> Element:
    """`css_classes` maps each column's heading to the CSS class of its cells."""
    header = [
        create_element("th", css_class, heading, scope="col")
        for heading, css_class in css_classes.items()
    ]
    body = []
    for row in rows:
        cells = zip(css_classes.values(), row, strict=True)
        body.append([create_element("td", css_class, content) for css_class, content in cells])
    return assemble_table(header, body)


def assemble_table(
    header: Sequence[Element], body: Iterable[Sequence[Element]], css_class: str = ""
) -> Element:
    """Arrange `th` and `td` elements in a table that scrolls horizontally."""
    table = create_element(
        "table",
        css_class,
        create_element("thead", "", create_element("tr", "", *header)),
        create_element("tbody", "", *(create_element("tr", "", *cells) for cells in body)),
    )
    return create_element("div", "scroll", table)
