"""A tree in Graphviz's dot language."""

from ppdt_core.exports.colours import LINE, MUTED, PAPER, colour, tint
from ppdt_core.exports.wording import counted, percent, shortened
from ppdt_core.model.forest import Forest
from ppdt_core.model.paths import Category, Place, places
from ppdt_core.text import printable

_LONGEST_LINE = 200  # Graphviz refuses a string of more than 16 kB


def as_dot(tree: Forest) -> str:
    lines = [
        "digraph tree {",
        "  graph [rankdir=LR, ordering=out];",
        f'  node [shape=box, style="rounded,filled", fontname=Helvetica, fillcolor="{PAPER}", '
        f'color="{MUTED}"];',
        f'  edge [fontname=Helvetica, fontsize=12, color="{LINE}"];',
    ]
    for place in places(tree):
        lines.append(f"  n{place.number} [{_attributes(tree, place)}];")
        for child in place.children:
            last = child.path[-1]
            branch = last.value if isinstance(last, Category) else f"{last.operator} {last.value}"
            label = _label(branch, last.suffix.strip()) if last.suffix else _label(branch)
            lines.append(f"  n{place.number} -> n{child.number} [label={label}];")
    return "\n".join([*lines, "}"])


def _attributes(tree: Forest, place: Place) -> str:
    rows = counted(place.node.weight, "row")
    if place.node.column is not None:
        return f"label={_label(place.node.column, rows)}"
    figures = rows if place.confidence is None else f"{rows}, {percent(place.confidence)}"
    label, full = _label(tree.classes[place.predicted], figures), colour(place.predicted)
    return f'label={label}, color="{full}", fillcolor="{tint(full)}"'


def _label(*lines: str) -> str:
    # Graphviz expands both backslash escapes and HTML entities in a label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    safe = (shortened(printable(line), _LONGEST_LINE).translate(escapes) for line in lines)
    return '"' + "\\n".join(safe) + '"'
