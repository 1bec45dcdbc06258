"""Local distributions: how one node depends on its parents. Plain, immutable, checked data.

A log-normal parent enters its children's formulas through its logarithm, so that a network of
log-normal nodes is the Gaussian network of the logarithms.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from pdgm.errors import LimitError, PdgmTypeError, PdgmValueError, listing, unknown
from pdgm.labels import as_labels
from pdgm.networks.nodes.additive import General
from pdgm.reading.dates import is_zone

MAX_CELLS = 2**24  # in one node's table, or combinations of one node's categorical parents
ROUNDING = 1e-3 + 1e-12  # published tables are rounded, so a row may add up to 0.999 or 1.001

_SCALARS = np.number, np.bool_

Levels = tuple[Hashable, ...]


class Frozen(Mapping):
    """A read-only dictionary that pickles."""

    def __init__(self, items: Any = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Hashable) -> Any:
        return self._items[key]

    def __iter__(self) -> Iterator:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


@dataclass(frozen=True)
class Gaussian:
    """A normal node with mean intercept + Σ coefficient · parent.

    `sd` is a positive number or a function. The function is given a dictionary of arrays, one for
    each parent in `coefficients`; give a parent that only moves the spread a coefficient of 0.

    >>> from pdgm import Gaussian
    >>> Gaussian(45, {"V": 0.1}, sd=9.95)
    Gaussian(intercept=45.0, coefficients={'V': 0.1}, sd=9.95)
    >>> Gaussian(0, {"A": 1}, sd=lambda parents: 0.2 * abs(parents["A"] - 50)).parents
    ('A',)
    """

    intercept: float
    coefficients: Mapping[Any, float] = None  # type: ignore[assignment]
    _: KW_ONLY
    sd: float | Callable[[dict], Any]

    def __post_init__(self) -> None:
        slopes = {p: _number(b, f"The coefficient of {p!r}") for p, b in _terms(self.coefficients)}
        _set(self, intercept=_number(self.intercept, "The intercept"), coefficients=Frozen(slopes))
        if not callable(self.sd):
            if (sd := _number(self.sd, "The sd")) <= 0:
                raise PdgmValueError(f"sd={self.sd!r} must be positive.")
            _set(self, sd=sd)

    @property
    def parents(self) -> tuple[Hashable, ...]:
        return tuple(self.coefficients)


@dataclass(frozen=True)
class LogNormal(Gaussian):
    """A positive node whose logarithm is `Gaussian` with these parameters.

    Evidence, answers and samples are on the original scale.

    >>> from pdgm import LogNormal, Network
    >>> round(float(Network({"pay": LogNormal(0, sd=1)}).query().mean["pay"]), 4)  # exp(1/2)
    1.6487
    """


@dataclass(frozen=True)
class Fixed:
    """A numeric node that is held at one value, as after `Network.do`.

    With `log`, its children see the logarithm of the value.

    >>> from pdgm import Fixed, Gaussian, Network
    >>> float(Network({"dose": Fixed(2), "y": Gaussian(0, {"dose": 3}, sd=1)}).query().mean["y"])
    6.0
    """

    value: float
    log: bool = False
    parents: ClassVar[tuple] = ()
    coefficients: ClassVar[Mapping] = Frozen()
    sd: ClassVar[float] = 0.0

    def __post_init__(self) -> None:
        _set(self, value=_number(self.value, "A fixed value"), log=bool(self.log))
        if self.log and self.value <= 0:
            raise PdgmValueError(f"With log=True the value must be positive, not {self.value}.")

    @property
    def intercept(self) -> float:
        return math.log(self.value) if self.log else self.value


@dataclass(frozen=True)
class ConditionalGaussian:
    """A numeric node with one regression for each combination of its categorical parents `by`.

    `cases` maps a level, or a tuple of levels, to a `Gaussian` or a `LogNormal`. `default` serves
    the combinations that are not listed.

    >>> from pdgm import ConditionalGaussian, Gaussian
    >>> cases = {"f": Gaussian(-60, {"cm": 0.75}, sd=8), "m": Gaussian(-80, {"cm": 0.9}, sd=9)}
    >>> ConditionalGaussian("sex", cases).parents
    ('sex', 'cm')
    """

    by: Any
    cases: Mapping[Any, Gaussian]
    default: Gaussian | None = None

    def __post_init__(self) -> None:
        by = _distinct(as_labels(self.by), "parents")
        cases = Frozen((_key(key, by), case) for key, case in _terms(self.cases, "cases"))
        _set(self, by=by, cases=cases)
        if {type(case) for case in self.regressions} not in ({Gaussian}, {LogNormal}):
            raise PdgmTypeError("The cases must be all Gaussian(...) or all LogNormal(...).")

    @property
    def regressions(self) -> list[Gaussian]:
        """The cases, then the default if there is one."""
        return [*self.cases.values(), *([] if self.default is None else [self.default])]

    @cached_property
    def parents(self) -> tuple[Hashable, ...]:
        return (*self.by, *dict.fromkeys(p for case in self.regressions for p in case.parents))


@dataclass(frozen=True, eq=False)
class Table:
    """A categorical node with a row of probabilities for each combination of its parents' levels.

    `probabilities` maps a parent's level, or a tuple of levels, to a row. It may also be an array
    with an axis for each parent and a last one for the node. In a network it is always that array.
    With `ordered`, the levels run from low to high, and events may compare them by < and >.

    >>> from pdgm import Network, Table
    >>> net = Network({
    ...     "rain": Table(["no", "yes"], [0.8, 0.2]),
    ...     "grass": Table(["dry", "wet"], {"no": [0.9, 0.1], "yes": [0.2, 0.8]}, parents="rain"),
    ... })
    >>> net.locals["grass"].probabilities.shape
    (2, 2)
    """

    levels: Levels
    probabilities: Any
    parents: Any = ()
    ordered: bool = field(default=False, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        parents = _distinct(as_labels(self.parents), "parents")
        _set(self, levels=_levels(self.levels), parents=parents)
        if isinstance(self.probabilities, Mapping):
            rows = self.probabilities.items()
            _set(self, probabilities=Frozen((_key(k, parents), self._rows(r, 0)) for k, r in rows))
        else:
            _set(self, probabilities=self._rows(self.probabilities, len(parents)))

    def _rows(self, given: Any, parents: int) -> np.ndarray:
        try:
            rows = np.array(given, dtype=float, order="C")
        except (TypeError, ValueError):
            raise PdgmTypeError("Probabilities must be numbers, in rows of one length.") from None
        if rows.ndim != parents + 1 or rows.shape[-1] != len(self.levels):
            raise PdgmValueError(
                f"The probabilities have shape {rows.shape}. They need {parents} axes for parents "
                f"and a last one for the {len(self.levels)} levels {listing(self.levels)}."
            )
        totals = rows.sum(axis=-1, keepdims=True)
        worst = (miss := abs(totals - 1)).max(initial=0)
        if not (worst <= ROUNDING and rows.min(initial=0) >= 0):
            good = (miss[..., 0] <= ROUNDING) & (rows >= 0).all(axis=-1)
            raise PdgmValueError(
                f"The probabilities {rows[~good][0].tolist()} of {listing(self.levels)} must not "
                "be negative and must add up to 1."
            )
        if worst > 1e-12:  # a saved table keeps its last bit
            rows /= np.where(miss > 1e-12, totals, 1)
        rows.flags.writeable = False
        return rows

    def arranged(self, levels: Mapping[Hashable, Levels]) -> Self:
        """Give this table as an array, in the order of its parents' `levels`."""
        if not isinstance(self.probabilities, Mapping):
            return self
        rows = by_combination(self.probabilities, self.parents, levels)
        shape = [len(levels[parent]) for parent in self.parents]
        return replace(self, probabilities=np.reshape(rows, (*shape, -1)))

    def __eq__(self, other: object) -> bool:
        def plain(table: Table) -> tuple:
            rows = table.probabilities
            keyed = rows.items() if isinstance(rows, Mapping) else [(None, rows)]
            return table.levels, table.parents, {key: row.tolist() for key, row in keyed}

        return isinstance(other, Table) and plain(self) == plain(other)


@dataclass(frozen=True)
class Logit:
    """A categorical node whose log odds against its first level are linear in its parents.

    `intercept` and each coefficient hold one number for each later level; with two levels a plain
    number will do. A categorical parent maps its levels to such numbers, and 0 is understood.
    `ordered` is as in `Table`.

    >>> from pdgm import Logit
    >>> Logit(["stay", "leave"], 1.5, {"spend": -0.04, "plan": {"monthly": 0.8}}).coefficients
    {'spend': (-0.04,), 'plan': {'monthly': (0.8,)}}
    """

    levels: Levels
    intercept: Any
    coefficients: Mapping[Any, Any] = None  # type: ignore[assignment]
    ordered: bool = field(default=False, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        _set(self, levels=_levels(self.levels))
        terms = Frozen(
            (parent, Frozen((level, self._odds(b, parent)) for level, b in term.items()))
            if isinstance(term, Mapping)
            else (parent, self._odds(term, parent))
            for parent, term in _terms(self.coefficients)
        )
        _set(self, intercept=self._odds(self.intercept, "intercept"), coefficients=terms)

    def _odds(self, given: Any, term: Hashable) -> tuple[float, ...]:
        numbers = list(given) if np.ndim(given) else [given]
        if len(numbers) != len(self.levels) - 1:
            raise PdgmValueError(
                f"The term {term!r} needs one number for each of {listing(self.levels[1:])}, "
                f"but has {len(numbers)}."
            )
        return tuple(_number(number, f"The term {term!r}") for number in numbers)

    @property
    def parents(self) -> tuple[Hashable, ...]:
        return tuple(self.coefficients)


Local = Gaussian | Fixed | ConditionalGaussian | Table | Logit | General


def check_locals(locals: Any) -> None:
    """Refuse anything but a local distribution for each node and for each parent."""
    if not isinstance(locals, Mapping) or not locals:
        raise PdgmTypeError("A network needs a dictionary such as {'x': Gaussian(0, sd=1)}.")
    for label, local in locals.items():
        if not isinstance(local, Local):
            raise PdgmTypeError(
                f"Node {label!r} needs a Gaussian, LogNormal, ConditionalGaussian, Table or "
                f"Logit, not {local!r}."
            )
        for parent in local.parents:
            if parent not in locals:
                raise unknown(f"node, as parent of {label!r}, called", parent, locals)


def check_dates(dates: Any, locals: Mapping[Any, Local]) -> Frozen:
    """Give the zone of each node that holds dates. They may also be listed, without zones."""
    zones = dates if isinstance(dates, Mapping) else dict.fromkeys(as_labels(dates, locals), "")
    for label, zone in zones.items():
        _check_numeric(label, locals, "dates")
        if not is_zone(zone):
            raise PdgmValueError(
                f"{label!r} needs a zone such as 'Asia/Tokyo' or '', not {zone!r}."
            )
    return Frozen(zones)


def check_scores(scores: Any, locals: Mapping[Any, Local]) -> Frozen:
    """Give the sorted values of each numeric node that takes only a few."""
    if not isinstance(scores, Mapping | None):
        raise PdgmTypeError("scores= maps nodes to their values, as in {'item': [1, 2, 3, 4]}.")
    found = {}
    for label, given in (scores or {}).items():
        _check_numeric(label, locals, "scores")
        values = list(given) if isinstance(given, Iterable) else []
        if not (values and all(isinstance(x, Real) and math.isfinite(x) for x in values)):
            raise PdgmValueError(f"The scores of {label!r} must be a list of finite numbers.")
        found[label] = tuple(sorted(set(map(float, values))))
    return Frozen(found)


def _check_numeric(label: Hashable, locals: Mapping[Any, Local], option: str) -> None:
    if label not in locals or len(getattr(locals[label], "levels", ())):
        numeric = (v for v, local in locals.items() if not getattr(local, "levels", ()))
        raise unknown(f"numeric node, for {option}=, called", label, numeric)


def constant_sd(local: Any) -> float:
    """Give the sd that all of a numeric node's regressions share, or else NaN."""
    cases = local.regressions if isinstance(local, ConditionalGaussian) else [local]
    first = cases[0].sd
    return float("nan") if callable(first) or any(case.sd != first for case in cases) else first


def check_cells(shape: Iterable[int], what: str) -> None:
    """Refuse a table of more than MAX_CELLS cells, before it is allocated."""
    if (cells := math.prod(map(int, shape))) > MAX_CELLS:
        raise LimitError(
            f"{what} needs a table of {cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Give it fewer parents, or merge levels."
        )


def by_combination(
    cases: Mapping, by: tuple, levels: Mapping[Hashable, Levels], default: Any = None
) -> list:
    """List the case of every combination of the levels of `by`, the last parent fastest."""
    check_cells((len(levels[parent]) for parent in by), "It")
    for parent, named in zip(by, zip(*cases)):
        for level in set(named).difference(levels[parent]):
            raise unknown(f"level of {parent!r} called", level, levels[parent])
    keys = list(itertools.product(*(levels[parent] for parent in by)))
    if default is None and (absent := [key for key in keys if key not in cases]):
        raise PdgmValueError(f"Nothing is given for {listing(absent, 3)} of {listing(by)}.")
    return [cases.get(key, default) for key in keys]


def _set(local: object, **fields: Any) -> None:
    for name, value in fields.items():
        object.__setattr__(local, name, value)


def _number(value: Any, what: str) -> float:
    if not isinstance(value, float | Real):  # the first is the quick test
        raise PdgmTypeError(f"{what} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise PdgmValueError(f"{what} must be finite, not {value!r}.")
    return float(value)


def _terms(given: Any, what: str = "coefficients") -> Iterable[tuple[Any, Any]]:
    if given is not None and not hasattr(given, "items"):
        raise PdgmTypeError(f"The {what} must be a dictionary, not {given!r}.")
    return () if given is None else given.items()


def _distinct(labels: list, what: str) -> tuple:
    if len(set(labels)) < len(labels):
        raise PdgmValueError(f"The {what} {listing(labels)} repeat. Name each once.")
    return tuple(labels)


def _levels(given: Any) -> Levels:
    if isinstance(given, str | Mapping) or not (labels := as_labels(given)):
        raise PdgmTypeError(f"The levels must be a list such as ['no', 'yes'], not {given!r}.")
    return _distinct([v.item() if isinstance(v, _SCALARS) else v for v in labels], "levels")


def _key(key: Any, by: tuple) -> tuple:
    """Spell a combination of levels as a tuple, also where there is one parent."""
    if isinstance(key, tuple) and len(key) == len(by):
        return key
    if len(by) == 1:
        return (key,)
    raise PdgmValueError(f"The key {key!r} must hold one level for each of the parents {list(by)}.")
