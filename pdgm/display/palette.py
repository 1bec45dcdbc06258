"""Colours that colour-blind readers can tell apart, from Okabe and Ito (2008)."""

BLUE, VERMILION, GREY, INK, PAPER = "#0072B2", "#D55E00", "#666666", "#222222", "#F3F4F6"
SERIES = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", VERMILION, "#F0E442", "#777777")
FILLS = ("#A6D6F2", "#F5CF7D", "#8FD5BF", "#E6B9D3", "#F7F0A0", "#F0A87A", "#B8B0E0", "#C4C4C4")


def tint(colour: str, share: float) -> str:
    """Mix a share of a colour with white.

    >>> tint("#000000", 0.2)
    '#CCCCCC'
    """
    channels = (round(255 - share * (255 - value)) for value in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex().upper()
