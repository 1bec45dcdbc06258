"""What DAG, PDAG and PAG share: which arrows hold up, and what to control for."""

from collections.abc import Hashable
from functools import cached_property
from math import inf

from pdgm.errors import PdgmValueError, check_option
from pdgm.graphs.adjustment import Adjustment, BackDoor
from pdgm.graphs.base import MAX_LISTED, BaseGraph, at_most
from pdgm.graphs.parts import Pair


class Causal(BaseGraph):
    """A graph whose arrows can be read as causes."""

    @property
    def directed_edges(self) -> tuple[Pair, ...]:
        """The edges whose direction the graph settles, as (tail, head).

        >>> from pdgm.graphs import PDAG
        >>> PDAG("a - b -> c").directed_edges
        (('b', 'c'),)
        """
        return self._directed

    @cached_property
    def firm_edges(self) -> tuple[Pair, ...]:
        """The learned arrows that hold up under other rows and another penalty, and your own.

        Where that was not examined, as in a graph that you wrote, they are all the arrows.

        >>> from pdgm.graphs import PDAG
        >>> PDAG("a - b -> c").firm_edges
        (('b', 'c'),)
        """
        weak = set(self._weak)
        return tuple(arrow for arrow in self._directed if arrow not in weak)

    @property
    def open_edges(self) -> tuple[Pair, ...]:
        """The arrows that are not firm, and then the edges without a direction.

        >>> from pdgm.graphs import PDAG
        >>> PDAG("a - b -> c").open_edges
        (('a', 'b'),)
        """
        return self._weak + self._undirected

    def adjustment_sets(
        self, x: Hashable, y: Hashable, limit: int = MAX_LISTED, *, effect: str = "total"
    ) -> list[tuple[Hashable, ...]]:
        """List the minimal sets to control for in estimating the effect of x on y.

        In a PDAG or a PAG they are the sets that every member of the class shares. Where an open
        edge decides the matter, the error names that edge.

        Parameters
        ----------
        x, y : label
            The cause and the outcome.
        limit : int
            More sets than this are a LimitError.
        effect : {"total", "direct"}
            The direct effect is the part that passes through no other node.

        Returns
        -------
        list of tuple
            The smallest come first. `[()]` says that no control is needed, and `[]` that no set
            of observed nodes will do.

        References
        ----------
        van der Zander, Liśkiewicz and Textor (2014); Perković, Textor, Kalisch and Maathuis (2018).

        Examples
        --------
        >>> from pdgm.graphs import DAG
        >>> dag = DAG("x <- a -> b -> y; x -> m -> y")
        >>> dag.adjustment_sets("x", "y")
        [('a',), ('b',)]
        >>> dag.adjustment_sets("x", "y", effect="direct")
        [('a', 'm'), ('b', 'm')]
        """
        check_option("effect", effect, ["total", "direct"])
        sets = self._back_door(*self._ends(x, y), effect == "direct").minimal()
        found = at_most(limit, sets, "adjustment sets", "take optimal_adjustment_set()")
        return [self._labels(s) for s in sorted(found, key=lambda s: (len(s), sorted(s)))]

    def optimal_adjustment_set(self, x: Hashable, y: Hashable) -> tuple[Hashable, ...]:
        """Give the valid set that estimates the total effect of x on y most precisely.

        It holds the parents of y and of the nodes between x and y, except x and its descendants.
        With latent nodes a most precise set need not exist, and this is the valid set next to y.

        Parameters
        ----------
        x, y : label
            The cause and the outcome.

        Returns
        -------
        tuple
            The nodes to control for. Where no set will do, the error says why.

        References
        ----------
        Henckel, Perković and Maathuis (2022); Smucler, Sapienza and Rotnitzky (2022).

        Examples
        --------
        >>> from pdgm.graphs import DAG
        >>> DAG("x <- a -> b -> y; x -> y <- c").optimal_adjustment_set("x", "y")
        ('b', 'c')
        """
        return self._labels(self._optimal(self._back_door(*self._ends(x, y), False)))

    def _ends(self, x: Hashable, y: Hashable) -> tuple[int, int]:
        (i,), (j,), _ = self._statement([x], [y], ())
        return i, j

    def _back_door(self, x: int, y: int, direct: bool) -> BackDoor:
        """Pose the question in one DAG that answers for all, or refuse."""
        raise NotImplementedError

    def _optimal(self, paths: BackDoor) -> frozenset[int]:
        if not paths.possible:
            raise PdgmValueError(
                f"No set of columns gives the effect of {self.nodes[paths.x]!r} on "
                f"{self.nodes[paths.y]!r}: {paths.obstacle(self.nodes)}. If that is not so, "
                "change the graph, or name the columns to control for."
            )
        return paths.optimal()

    def _earlier(self, x: int) -> set[int]:
        """Find the nodes in the tiers before that of x."""
        tiers = self.evidence.tiers if self.evidence else {}
        own = tiers.get(self.nodes[x], -inf)
        return {self._index[v] for v, tier in tiers.items() if tier < own and v in self}

    def _adjustments(self, cause: Hashable, on: Hashable) -> list[Adjustment]:
        """Give the cases of `possible_adjustments`."""
        raise NotImplementedError
