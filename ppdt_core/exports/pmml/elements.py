"""PMML's elements, and their text. Unlike a page's, it must keep every character of a name."""

import re
from xml.etree.ElementTree import Element, indent, tostring

from ppdt_core.text import number_text

_IN_NO_XML = re.compile(r"[\0\ud800-\udfff\ufffe\uffff]")
_ONLY_IN_XML_1_1 = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f]")
_UNUSUAL = re.compile(r"[^\n -~]")


def tag(name: str, /, *children: Element, **attributes: str | float) -> Element:
    made = Element(name, {key: _text(value) for key, value in attributes.items()})
    made.extend(children)
    return made


def apply(function: str, *arguments: Element | str | float) -> Element:
    """An argument that is no element is a constant."""
    given = (each if isinstance(each, Element) else _constant(each) for each in arguments)
    return tag("Apply", *given, function=function)


def _constant(value: str | float) -> Element:
    made = tag("Constant", dataType="string" if isinstance(value, str) else "double")
    made.text = _text(value)
    return made


def cell(column: str, value: str | float) -> Element:
    """Of a row in an InlineTable."""
    made = tag(column)
    made.text = _text(value)
    return made


def ref(name: str) -> Element:
    return tag("FieldRef", field=name)


def serialised(root: Element) -> str:
    indent(root, " ")
    text = tostring(root, encoding="unicode")
    # Fewer programs read XML 1.1, but without it such a category would never match.
    version = "1.1" if _ONLY_IN_XML_1_1.search(text) else "1.0"
    return f'<?xml version="{version}" encoding="UTF-8"?>\n' + _UNUSUAL.sub(_reference, text)


def _reference(found: re.Match[str]) -> str:
    character = found[0]
    return character if character.isprintable() else f"&#{ord(character)};"


def _text(value: str | float) -> str:
    if not isinstance(value, str):
        return number_text(value)
    return _IN_NO_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), value)
