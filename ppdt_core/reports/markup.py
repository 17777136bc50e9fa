"""HTML and SVG built as elements, so that no name or value is ever read as markup."""

from xml.etree.ElementTree import Element

from ppdt_core.text import printable

_NOT_IN_XML = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}


def element(tag: str, *content: Element | str, **attributes: str | float) -> Element:
    """In attribute names, `class_` stands for `class` and `font_size` for `font-size`."""
    made = Element(tag)
    for name, value in attributes.items():
        text = _inert(value) if isinstance(value, str) else str(round(value, 1)).removesuffix(".0")
        made.set(name.rstrip("_").replace("_", "-"), text)
    for item in content:
        if not isinstance(item, str):
            made.append(item)
        elif len(made):
            made[-1].tail = (made[-1].tail or "") + _inert(item)
        else:
            made.text = (made.text or "") + _inert(item)
    return made


def swatch(name: str, colour: str) -> Element:
    return element("span", name, class_="swatch", style=f"--colour:{colour}")


def _inert(text: str) -> str:
    return printable(text).translate(_NOT_IN_XML)
