"""One HTML file about a model. It runs no script and loads nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from ppdt_core.exports.boosted import render as boosted
from ppdt_core.exports.one_score import tree_warnings
from ppdt_core.exports.paths import condition_text
from ppdt_core.exports.rules import Rule, rules_of
from ppdt_core.exports.wording import percent, weight_text
from ppdt_core.model.ensemble import Ensemble
from ppdt_core.model.importance import importance
from ppdt_core.model.shape import ShapeNode, depth_of, trees_of
from ppdt_core.model.tree import Tree
from ppdt_core.reports import cards
from ppdt_core.reports.curves import Curves, curves
from ppdt_core.reports.effect_charts import charts
from ppdt_core.reports.effects import effect_of
from ppdt_core.reports.markup import element, swatch
from ppdt_core.reports.page import Content, audiences, bullets, hint, note, page, pairs, table
from ppdt_core.reports.paged_tree import PagedTree

_OPEN_RULES, _OPEN_COLUMNS, _CHARTS, _LISTED_TREES = 12, 15, 24, 3


@dataclass(frozen=True)
class Facts:
    """What a report says besides the tree. An empty field leaves its section out."""

    title: str = "Decision tree"
    shape: Sequence[ShapeNode] = ()  # level by level
    options: Mapping[str, str] = field(default_factory=dict)
    # A headline, and a grid whose first row and first column are headings.
    evaluation: tuple[str, Sequence[Sequence[str]]] | None = None
    disclosures: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by audience
    notes: Sequence[str] = ()
    rounds: int = 0  # of boosting; `shape` then has one tree after another
    curves: Curves = field(default_factory=dict)
    collusion: Sequence[str] = ()


def report(model: Tree | Ensemble | None, facts: Facts) -> str:
    """Without a model, the picture is of `facts.shape`, coloured by party."""
    notes, figures = list(facts.notes), _figures(model, facts)
    if isinstance(model, Tree):
        summary = f"A decision tree that predicts the column “{model.schema.label}”."
        sections = _tree_sections(model, facts.shape)
        notes += tree_warnings(model)
    elif model:
        summary = f"Boosted trees that together predict the column “{model.label}”."
        sections = _boosted_sections(model)
    else:
        subject = "trees were" if facts.rounds else "tree was"
        whose = "their" if facts.rounds else "its"
        summary = f"The {subject} not exported, so {whose} tests, classes and counts are not shown."
        sections = _shape_sections(facts.shape)
    if facts.evaluation:
        sections["Evaluation"] = _evaluation(*facts.evaluation)
    if facts.curves:
        sections["ROC and calibration"] = curves(facts.curves)
    if facts.options:
        sections["Options"] = [pairs(facts.options, "options")]
    if facts.disclosures:
        sections["Who learned what"] = [audiences(facts.disclosures)]
    if facts.collusion:
        assumption = "The parties' data stay private only if they keep what they saw to themselves."
        sections["Who must not collude"] = [hint(assumption), bullets(facts.collusion)]

    header = element(
        "header",
        element("h1", facts.title),
        hint(summary),
        pairs(figures, "figures"),
        *map(note, notes),
        element("nav", *(element("a", name, href=f"#{_slug(name)}") for name in sections)),
    )
    body = (
        element("section", element("h2", name), *content, id=_slug(name))
        for name, content in sections.items()
    )
    styles = ["report.css", *["boosted.css"] * isinstance(model, Ensemble)]
    return page(facts.title, styles, header, *body)


def _figures(model: Tree | Ensemble | None, facts: Facts) -> dict[str, str]:
    figures: dict[str, float] = {}
    if isinstance(model, Tree):
        trees = [[len(node.children) for node in model.root.walk()]]
        figures = {"Training rows": round(model.root.weight), "Classes": len(model.schema.classes)}
    elif model:
        trees = [[node.branches for node in tree] for tree in model.trees]
        figures = {"Classes": len(model.classes), "Rounds": boosted.rounds_of(model)}
    else:
        trees = [[node.branches for node in tree] for tree in trees_of(facts.shape)]
        figures = {"Rounds": facts.rounds} if facts.rounds else {}
    if "Rounds" in figures:
        figures["Trees"] = len(trees)
    if trees:
        figures |= {"Nodes": sum(map(len, trees)), "Leaves": sum(tree.count(0) for tree in trees)}
        figures["Depth"] = max(map(depth_of, trees))
    return {name: weight_text(figure) for name, figure in figures.items()}


def _tree_sections(tree: Tree, shape: Sequence[ShapeNode]) -> dict[str, list[Element]]:
    paged, colours = PagedTree(cards.tree_cards(tree, shape)), cards.class_colours(tree)
    reading = "Read from left to right. A bar shows the classes of the training rows at a node."
    key = "Each node is as wide as its rows and has the colour of its most common class."
    sections = {
        "Tree": _picture(paged, colours, reading, key),
        "Rules": _rules(tree, paged, colours),
    }
    reading = "Each column's share of the entropy that the tree's tests remove in training."
    return sections | _importance(importance(tree), reading)


def _importance(shares: Mapping[str, float], reading: str) -> dict[str, list[Element]]:
    if not shares:
        return {}
    largest = max(shares.values()) or 1
    rows: list[list[Content]] = [
        [name, _bar(share / largest), percent(share)] for name, share in shares.items()
    ]
    tables = _folded(["Column", "", "Share"], rows, "shares", _OPEN_COLUMNS)
    return {"Column importance": [hint(reading), *tables]}


def _boosted_sections(model: Ensemble) -> dict[str, list[Element]]:
    shares, features, names = importance(model), model.features(), boosted.scored_names(model)
    reading = "Each column's share of the entropy that the tests remove from their trees' samples."
    sections = _importance(shares, reading)
    if effects := [effect_of(model, features[name]) for name in list(shares)[:_CHARTS]]:
        target = f"“{names[0]}”" if len(names) == 1 else "a class, against the rest"
        reading = (
            f"What a value adds to the log odds of {target}, averaged over the other columns. "
            "Above 0 it makes the class likelier, and +0.7 doubles the odds. Each chart has its "
            "own scale. They describe the model, and not causes."
        )
        if len(shares) > _CHARTS:
            reading += f" These are the {_CHARTS} most important columns."
        sections["Column effects"] = [hint(reading), charts(effects, model.classes)]
    sections["First trees"] = [
        hint(
            "A score is its start, plus the leaf that a row reaches in each of its trees. After a "
            "leaf come the rows with the class, of all that reached it in its tree's sample. "
            "The text export lists every tree."
        ),
        _lines(boosted.baseline_lines(model)),
    ]
    for number, tree in enumerate(model.trees[:_LISTED_TREES]):
        title = element("summary", boosted.tree_title(model, number))
        sections["First trees"].append(
            element("details", title, _lines(boosted.tree_lines(model, tree)))
        )
    return sections


def _lines(lines: Iterable[str]) -> Element:
    return element("div", *(element("div", line) for line in lines), class_="lines")


def _shape_sections(shape: Sequence[ShapeNode]) -> dict[str, list[Element]]:
    if not shape:
        return {}
    parties = cards.party_colours(shape)
    colours = {party or cards.EVERY_PARTY: colour for party, colour in parties.items()}
    reading = "Each node names the party responsible for it. Tests are white and leaves are filled."
    key = "Each node is as wide as the number of leaves under it and has its party's colour."
    nodes = Counter((node.party, bool(node.branches)) for node in shape)
    rows: list[list[Content]] = [
        [
            swatch(party or cards.EVERY_PARTY, colour),
            f"{nodes[party, True]:,}",
            f"{nodes[party, False]:,}",
        ]
        for party, colour in parties.items()
    ]
    first, *later = trees_of(shape)
    picture = _picture(PagedTree(cards.shape_cards(first, parties)), colours, reading, key)
    counts = {"Nodes by party": [table(["Party", "Tests", "Leaves"], rows, "grid")]}
    return counts | {"Shape of the first tree": picture} if later else {"Shape": picture} | counts


def _picture(paged: PagedTree, colours: Mapping[str, str], reading: str, key: str) -> list[Element]:
    legend = element("p", *(swatch(*entry) for entry in colours.items()), class_="legend")
    if not paged.has_pages:
        return [legend, hint(reading), paged.pages()]
    return [
        legend,
        hint(f"The whole tree, with its root on top. {key} Click one to go there."),
        paged.map(),
        hint(f"{reading} Click a dark label to open the nodes behind it."),
        paged.pages(),
    ]


def _rules(tree: Tree, paged: PagedTree, colours: Mapping[str, str]) -> list[Element]:
    rows: list[list[Content]] = [
        [
            element("a", f"{rank:,}", href=paged.link(rule.leaf), title="Show in the tree"),
            _conditions(rule),
            swatch(rule.predicted, colours[rule.predicted]),
            weight_text(rule.rows),
            percent(rule.support),
            "–" if rule.confidence is None else percent(rule.confidence),
        ]
        for rank, rule in enumerate(rules_of(tree), start=1)
    ]
    reading = hint(
        "One rule for each leaf. Support is the share of the training rows that meet it, and "
        "confidence the share of those that have its class."
    )
    headings = ["Rule", "If", "Then", "Rows", "Support", "Confidence"]
    return [reading, *_folded(headings, rows, "rules", _OPEN_RULES)]


def _conditions(rule: Rule) -> Element:
    parts: list[Content] = []
    for each in rule.conditions:
        text = condition_text(each, at_most="≤")
        parts += [" ", element("i", "and"), " ", element("span", text)]
    return element("div", *(parts[3:] or ["always"]))


def _evaluation(headline: str, grid: Sequence[Sequence[str]]) -> list[Element]:
    tables = [table(grid[0], grid[1:], "grid")] if grid else []
    return [element("p", headline, class_="headline"), *tables]


def _folded(
    headings: Sequence[str], rows: Sequence[Sequence[Content]], style: str, shown: int
) -> list[Element]:
    if len(rows) <= shown + 5:  # not worth a click
        return [table(headings, rows, style)]
    summary = element("summary", f"The other {len(rows) - shown:,}")
    rest = element("details", summary, table(headings, rows[shown:], style))
    return [table(headings, rows[:shown], style), rest]


def _bar(share: float) -> Element:
    return element("div", class_="bar", style=f"width:{share:.1%}")


def _slug(name: str) -> str:
    return name.lower().replace(" ", "-")
