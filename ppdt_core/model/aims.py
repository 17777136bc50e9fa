"""What a record's reasons are to count towards.

A caller says so with `explain`. Everywhere else it is an *aim*: the position of a class, or one of
the two values below. A party that does not know the classes can therefore follow it.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ppdt_core.errors import ConfigError

Explain = bool | str  # no reasons, those for the prediction, or those towards the class named
Aims = NDArray[np.intp]  # one for each record

UNEXPLAINED = -2
AS_PREDICTED = -1  # towards the predicted class, or in regression towards a larger number
# A regression has these in place of classes. Like two classes, it has only the second's score.
DIRECTIONS = ("lower", "higher")


class NoSuchAimError(ConfigError):
    """`explain` names something that the model does not predict."""


def asks_reasons(explain: Explain) -> bool:
    """A name does, even one that Python takes for false, such as the class 0."""
    return bool(explain) or not isinstance(explain, bool | np.bool_ | None)


def aim_of(explain: Explain, classes: Sequence[str]) -> int:
    """A name in another letter case will do, unless that leaves a choice of classes."""
    if not asks_reasons(explain):
        return UNEXPLAINED
    if isinstance(explain, bool | np.bool_):
        return AS_PREDICTED
    name, known = str(explain), classes or DIRECTIONS  # Classes such as 1 may come as numbers.
    if name in known:
        return known.index(name)
    alike = [k for k, each in enumerate(known) if each.casefold() == name.strip().casefold()]
    if len(alike) == 1:
        return alike[0]
    if not classes:
        raise NoSuchAimError(
            f"The model predicts a number, so its reasons cannot count towards {name!r}.",
            fix=f"Name {' or '.join(DIRECTIONS)}.",
        )
    raise NoSuchAimError(
        f"The model has no class {name!r} for its reasons to count towards.",
        fix=f"Name one of {', '.join(map(repr, classes))}.",
    )


def explained_classes(aims: Aims, winners: NDArray[np.intp]) -> NDArray[np.intp]:
    """The class that each record's reasons count towards, given its predicted one."""
    return np.where(aims < 0, winners, aims)
