"""What a prediction, its reasons and an export open, from one `Knowledge`.

The miner's functions yield (field of a reply, value), which they work back from what it prints.
"""

from collections import defaultdict

import numpy as np

from ppdt_core.jobs.statuses import Fault
from ppdt_core.learning.boosting.arithmetic import ONE
from ppdt_core.learning.boosting.trees import scales_of
from ppdt_core.model.forest import TreeNode
from ppdt_core.model.moves import SIZE_SHIFT
from ppdt_core.model.shape import children_of
from ppdt_core.model.sites import for_site
from ppdt_core.wire import ppdt_pb2 as wire
from tests.support.simulator.boosting import arithmetic_of
from tests.support.simulator.scoring import class_names


def predicting(known):
    """The IDs come with the miner's request. On horizontal data a party is shown nothing else."""
    public = known.public
    if not (public.roles.is_vertical and known.is_owner):
        return
    if not public.options.boost:
        yield from _handing_over(known)
    elif known.job.explain and known.is_holder:
        (trees,) = known.result.tests
        for party in known.others(public.roles.owners):
            columns = [test.column for tests in trees for test in tests if test]
            own = [column for column in columns if public.sizes.columns[column][0] == party]
            yield list(map(list(dict.fromkeys(own)).index, own))  # which tests are of one column


def _handing_over(known):
    ((tree,),) = known.public.shapes
    if known.me == tree[0][1]:
        started, records = known.result.reached[0], range(known.result.asked)
        yield [known.surplus.also_lacked.get(k, k not in started) for k in records]
    steps, parents = _steps(tree), [k for k, (n, _) in enumerate(tree) for _ in range(n)]
    messages = defaultdict(list)
    for node, parent in enumerate(parents, start=1):
        if tree[node][1] == known.me != tree[parent][1]:
            messages[steps[node], tree[parent][1]].append(known.result.reached[node])
    for step_and_sender in sorted(messages, key=lambda each: each[0]):
        lists = messages[step_and_sender]
        yield [*map(len, lists), *(record for each in lists for record in each)]


def _steps(tree):
    """How often control passes on the way to each node."""
    steps = [0]
    for node, children in enumerate(children_of([branches for branches, _ in tree])):
        steps += [steps[node] + (tree[child][1] != tree[node][1]) for child in children]
    return steps


def owners_of_tests(public):
    (trees,) = public.shapes
    return {party for tree in trees for branches, party in tree if branches}


def answers(known, explained):
    """`explained` is from the miner's own request: the class named for each such record."""
    public, found = known.public, known.result.printed
    yield from class_names(known, public.roles.class_parties)
    outputs = found.probabilities if found.classes else found.numbers[:, None]
    for party in public.roles.owners:
        own = [(k, status) for k, status in _withheld(known).items() if f" {party}:" in status]
        withheld = [wire.Withheld(record=k, status=status) for k, status in own]
        yield f"prediction.withheld from {party}", withheld
    if not public.roles.is_vertical:
        yield from _from_each_site(known, outputs)
    elif public.options.boost:
        yield from _from_shares(known, outputs)
    else:
        yield from _from_class_owner(known, outputs)
    if public.options.boost and known.job.explain:
        yield from _moves(known, explained)


def _withheld(known):
    statuses = enumerate(known.result.printed.statuses)
    return {k: status for k, status in statuses if status.startswith(tuple(Fault))}


def _from_each_site(known, outputs):
    for party in known.public.roles.owners:
        own = [k for k, each in enumerate(known.surplus.who_has) if party in each]
        own = [k for k in own if k not in _withheld(known)]
        yield f"prediction.handled from {party}", [len(own)]
        yield f"prediction.answered from {party}", own
        yield f"prediction.outputs from {party}", outputs[own].ravel().tolist()
        if known.job.explain and not known.public.options.boost:
            rules = enumerate(known.result.printed.effects)
            reasons = [_on_wire(enumerate(rule or ()) if k in own else ()) for k, rule in rules]
            yield f"prediction.reasons from {party}", reasons


def _from_shares(known, outputs):
    roles, classes = known.public.roles, known.result.printed.classes
    if not classes:
        exponent = known.surplus.outcome_exponent
        yield f"prediction.outcome_exponent from {roles.class_parties[0]}", exponent
        scores = np.ldexp(outputs, -exponent) * arithmetic_of(known.public).outcome_range
    else:
        scores = np.log(outputs / outputs[:, :1])[:, len(classes) == 2 :] * ONE
    yield f"prediction.unit from {roles.holders[0]}", scales_of(arithmetic_of(known.public)).value
    yield "prediction.scores", np.rint(np.nan_to_num(scores)).ravel().tolist()
    words = (sum(1 << roles.owners.index(party) for party in each) for each in _lacking(known))
    yield "prediction.absences", list(words)


def _from_class_owner(known, outputs):
    roles, found, ((tree,),) = known.public.roles, known.result.printed, known.public.shapes
    steps = [*found.steps, *[{}] * (max(_steps(tree)) + 1 - len(found.steps))]
    for party in roles.owners:
        yield f"prediction.handled from {party}", [step.get(party, 0) for step in steps]
        lacking = [k for k, each in enumerate(_lacking(known)) if party in each]
        yield f"prediction.lacking from {party}", lacking
    if known.job.unknown_as_missing:
        outputs = np.where(np.isnan(outputs), known.surplus.blank_answer, outputs)
        outputs[list(_withheld(known))] = np.nan
    answered = np.flatnonzero(~np.isnan(outputs[:, 0]))
    yield f"prediction.answered from {roles.class_parties[0]}", answered.tolist()
    yield f"prediction.outputs from {roles.class_parties[0]}", outputs[answered].ravel().tolist()
    if known.job.explain:
        rules = zip(known.surplus.reason_nodes, found.effects, strict=True)
        parts = [list(zip(nodes, rule or (), strict=True)) for nodes, rule in rules]
        for party in roles.owners:
            own = ([(k, part) for k, part in each if tree[k][1] == party] for each in parts)
            yield f"prediction.reasons from {party}", list(map(_on_wire, own))


def _on_wire(parts):
    told = {k: wire.Reason(column=each.column, condition=each.condition) for k, each in parts}
    return wire.Reasons(by_place=told)


def _lacking(known):
    """For each record, the vertical parties that look it up and lack it."""
    owners = known.public.roles.owners
    if known.job.unknown_as_missing and not known.public.options.boost:
        return [set(owners) - set(each) for each in known.surplus.who_has]
    return [set(owners) & set(status.split()) for status in known.result.printed.statuses]


def _moves(known, explained):
    public, surplus = known.public, known.surplus
    unit = scales_of(arithmetic_of(public), surplus.outcome_exponent).value
    if not public.roles.is_vertical:
        yield f"prediction.unit from {public.roles.holders[0]}", unit
    for party, columns in surplus.tested_columns.items():
        yield f"prediction.columns from {party}", columns
    keys = [
        _key(column, round(move * unit), is_named=named is not None)
        for named, record in zip(explained.values(), surplus.moves, strict=True)
        for column, move in record
    ]
    yield "prediction.moves", keys


def _key(column, move, is_named):
    """Towards a named class, a move that pushes that way has two marks: the lowest and highest."""
    marks = (move > 0) * (1 + 2 ** (40 + SIZE_SHIFT)) if is_named else move < 0
    return abs(move) << SIZE_SHIFT | column << 1 | marks


def pieces(known):
    """Each party's part of the exported model, without the holders' shares."""
    public, roles, model = known.public, known.public.roles, known.result.printed
    for party in roles.owners:
        trees = tuple(tuple(_node_at(known, party, n) for n in tree) for tree in model.trees)
        tested = {node.column for tree in trees for node in tree}
        own = {
            "trees": trees,
            "categories": {name: each for name, each in model.categories.items() if name in tested},
        }
        readings = for_site(model, party).readings
        own["readings"] = {name: each for name, each in readings.items() if name in tested}
        own["site_readings"] = {}
        if party not in roles.class_parties:
            own |= {"label": "", "classes": ()}
        exponent = known.surplus.outcome_exponent
        if public.options.boost and roles.is_vertical:
            own["baselines"] = ()
            if public.options.is_regression and party in roles.class_parties:
                own["outcome_exponent"] = exponent
        if public.options.boost and party in roles.holders:
            own["scales"] = scales_of(arithmetic_of(public), 0 if roles.is_vertical else exponent)
        yield f"piece from {party}", model.model_copy(update=own).model_dump()


def _node_at(known, party, node):
    roles = known.public.roles
    counts = node.counts if party in roles.class_parties else None
    if node.party not in (party, None):
        return TreeNode(branches=node.branches, party=node.party, counts=counts)
    value = None if node.branches or roles.is_vertical else node.value
    return node.model_copy(update={"counts": counts, "value": value, "cover": None, "gain": None})
