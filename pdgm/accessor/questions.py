"""The accessor's methods for questions about associations and effects."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from pdgm.accessor.base import Methods

if TYPE_CHECKING:
    from pdgm.questions.explain import Explanation


class QuestionMethods(Methods):
    def explain(self, x: Hashable, y: Hashable, columns: Any = None) -> Explanation:
        """Say why two columns are related: alone, given the others, and which make the difference.

        `columns` are the ones to consider; by default, all that are usable.

        >>> import pdgm
        >>> pdgm.datasets.crop().sample(500, rng=1).gm.explain("E", "W").columns
        ('V',)
        """
        from pdgm.questions.explain import explain

        return explain(self._source(), x, y, columns)
