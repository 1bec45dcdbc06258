"""What ran, in a paragraph fit for a paper."""

from collections.abc import Iterable
from html import escape

from pdgm.version import __version__


class Paragraph(str):
    """Text that shows itself as it would be pasted, without quotes or escapes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<div style="white-space:pre-wrap;max-width:48em">{escape(self)}</div>'


def methods_paragraph(text: str, references: Iterable[str] = ()) -> str:
    """Add pdgm's version to an account of a method, and list its references once each.

    >>> methods_paragraph("We used G².", ["Wilks (1935)."])
    We used G². The analysis used pdgm ...
    <BLANKLINE>
    References
    Wilks (1935).
    """
    paragraph = f"{text.strip()} The analysis used pdgm {__version__}."
    listed = sorted(set(references))
    return Paragraph("\n".join([paragraph, "", "References", *listed]) if listed else paragraph)
