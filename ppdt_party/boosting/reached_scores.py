"""Taking rows through boosted trees on shares, where nobody learns a path or a leaf."""

import numpy as np

from ppdt_party.boosting.node_values import Shapes, levels_of
from ppdt_party.mpc.sharing.engine import Engine, computation
from ppdt_party.mpc.sharing.selection import keep_numbers
from ppdt_party.mpc.sharing.shares import Shares, XorShares


@computation
def reached_scores(
    engine: Engine, shapes: Shapes, outcomes: XorShares, values: Shares, baselines: Shares
) -> Shares:
    """(scores, rows) shares of the baselines plus the leaves that each row reaches.

    From the deepest tests upwards, each takes for each row the value of the child that its
    [outcome] chooses. Each depth takes one round.
    """
    found = values[:, None].broadcast_to((len(values), outcomes.shape[1])).copy()
    test_of = np.cumsum(np.concatenate(shapes) > 0) - 1
    for parents, children in reversed(levels_of(shapes)):
        left, right = found[children]
        found[parents] = right + keep_numbers(engine, outcomes[test_of[parents]], left - right)[0]
    sizes = np.array(list(map(len, shapes)))
    by_round = found[sizes.cumsum() - sizes].reshape(-1, len(baselines), outcomes.shape[1])
    return by_round.sum(axis=0) + baselines[:, None]
