"""A colour for each class or party."""

import colorsys

INK, MUTED, LINE, PAPER = "#1c2430", "#566273", "#b4bdc9", "#ffffff"

# The first six are Okabe and Ito's, which most colour-blind readers can tell apart.
_FIRST = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5cc4", "#8a8f1e")
_GOLDEN_TURN = 0.381966  # each further hue falls in the widest gap so far


def colour(position: int) -> str:
    if position < len(_FIRST):
        return _FIRST[position]
    lightness = (0.35, 0.5, 0.65)[position % 3]
    channels = colorsys.hls_to_rgb(position * _GOLDEN_TURN % 1, lightness, 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def tint(full: str) -> str:
    """A pale version, on which dark text is easy to read."""
    return "#" + bytes(round(255 - (255 - c) * 0.17) for c in bytes.fromhex(full[1:])).hex()
