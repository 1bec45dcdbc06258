"""Questions about each row of a DataFrame: prediction, imputation and the log density."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pdgm.errors import PdgmTypeError, PdgmValueError, check_share, listing
from pdgm.networks.model import Model, gaps_in, has_gaps
from pdgm.networks.rows import columns
from pdgm.networks.rows.completion import BLOCK, Completion
from pdgm.networks.rows.luck import Luck, row_keys
from pdgm.networks.rows.pruning import completions, has_closed_form, has_zeros
from pdgm.networks.rows.unknowns import Unknowns
from pdgm.reading.dates import to_durations
from pdgm.sources.frame import FrameSource, with_derived

FINE = 16  # times as many draws for an interval as for a mean
POINTS = 32  # on which one unknown number is integrated
DRAWING = 64, 2  # draws that are weighed, and sweeps after that, for one completion
EFFORT = {True: (512, 16), False: (64, 4)}  # draws and chains for a row: for one target, for many


def over(df: Any, function: Callable, *arguments: Any) -> Any:
    """Apply a function to a DataFrame, or lazily to each partition of a Dask DataFrame."""
    if not hasattr(df, "map_partitions"):
        return _with_nodes(function, df, *arguments)

    def apply(part: pd.DataFrame) -> Any:
        return _with_nodes(function, part, *arguments, partition=True)

    # Enforcing would give an empty partition placeholder categories, which join no others.
    return df.map_partitions(apply, meta=apply(df._meta), enforce_metadata=False)


def _with_nodes(function: Callable, df: Any, model: Model, *arguments: Any, **options: Any) -> Any:
    """Call a function on the table with its lags and the like, and take those off a copy of it."""
    wide = with_derived(df, model.labels, whole=not options)
    found = function(wide, model, *arguments, **options)
    if wide is df or not isinstance(found, pd.DataFrame):
        return found
    if found.columns.get_level_values(-1)[: wide.shape[1]].tolist() != wide.columns.tolist():
        return found
    return found.loc[:, np.arange(found.shape[1]) % wide.shape[1] < df.shape[1]]


class NodeColumns:
    """The columns of a DataFrame that are nodes, read as a fit reads them."""

    def __init__(self, df: pd.DataFrame, model: Model, hidden: int | None = None) -> None:
        source = FrameSource(df, freq=False)
        self.df, self.model, self.n = df, model, len(df)
        labels = {*source.labels, *(x for x in model.labels if source.derive(x) is not None)}
        self.columns = {v: source.index(x) for v, x in enumerate(model.labels) if x in labels}
        if not self.columns:
            raise PdgmValueError(
                f"No column is a node of the network. Its nodes are {listing(model.labels)}."
            )
        self.columns.pop(hidden, None)  # type: ignore[arg-type]
        nodes = {j: v for v, j in self.columns.items()}
        read = source.map_columns(
            lambda j: columns.read(model, nodes[j], source.column(j)), [*nodes]
        )
        self.values = dict(zip(self.columns, read))
        self.unseen = {
            v: marks
            for v, j in self.columns.items()
            if model.sizes[v] and has_gaps(self.values[v])
            if (marks := columns.unseen(source.column(j), self.values[v])).any()
        }
        self.error, self.simulated, self.integrated = 0.0, False, False

    @property
    def stored(self) -> dict[int, int]:
        """The columns that the table itself holds: no lags, and nothing made of dummies."""
        return {v: j for v, j in self.columns.items() if j < self.df.shape[1]}

    def take(self, rows: np.ndarray, hidden: int | None = None) -> "NodeColumns":
        """Give some of the rows, perhaps without one node."""
        other = copy.copy(self)
        other.values = {v: x[rows] for v, x in self.values.items() if v != hidden}
        other.df = self.df.iloc[rows, :0]
        other.n = len(other.df)
        return other

    def with_absent(self, targets: Sequence[int] | None) -> dict[int, np.ndarray]:
        """Give the columns, with gaps for the targets and ancestors that have none."""
        model, nodes = self.model, self.model.ancestors([*self.values, *(targets or ())])
        return {v: self.values[v] if v in self.values else _absent(model, v, self.n) for v in nodes}

    def _check_possible(self, rows: Any, loglik: np.ndarray) -> None:
        if loglik.min(initial=0) == -np.inf:
            row = self.df.index[rows][[loglik.argmin()]].tolist()[0]
            raise PdgmValueError(
                f"The row with index {row!r} is impossible: this network gives it probability "
                "0. logpdf(df) is -inf for such rows; correct them, or leave them out."
            )

    def _integrated(self, unknowns: Unknowns, found: dict, level: float | None) -> dict:
        """Fill `found` where no closed form reaches. One target gets more work than many."""
        model, effort = self.model, EFFORT[len(found) == 1]
        for v in found.keys() & model.fixed.keys():
            found[v][[0, 2, 3] if level else [0]] = model.fixed[v]
        points = POINTS * (4 if level else 1)
        for v, rows, own, drawn in unknowns.posteriors(list(found), points, *effort):
            self._check_possible(rows, own.log_total)
            if model.sizes[v]:
                each = own.points == np.arange(model.sizes[v])[:, None, None]
            else:
                each = model.column(v, own.points)[None]
            found[v][: len(each), rows] = mean = (each * own.weights).sum(axis=2)
            if level and not model.sizes[v]:
                found[v][1, rows] = np.sqrt((np.square(each[0] - mean.T) * own.weights).sum(axis=1))
                ends = own.quantiles([(1 - level) / 2, (1 + level) / 2], model.scales.get(v))
                found[v][2:, rows] = model.column(v, ends)
            if drawn and len(rows):
                half = ((each - mean[:, :, None]) * own.weights)[:, :, : own.points.shape[1] // 2]
                self.error = max(self.error, 2 * float(abs(half.sum(axis=2)).max()))
            self.simulated |= drawn
            self.integrated |= not model.sizes[v]
        return found

    def complete(
        self, targets: Sequence[int] | None, fine: int = 1
    ) -> Iterator[tuple[Any, Completion]]:
        """Complete the rows as far as `targets` need; with None, for the whole likelihood."""
        for rows, done in completions(self.model, targets, self.with_absent(targets), fine):
            if targets is not None:
                self._check_possible(rows, done.loglik)
            self.simulated |= bool(np.any(done.side))
            yield rows, done

    def summaries(self, targets: Sequence[int], level: float | None) -> dict[int, np.ndarray]:
        """Give probabilities as (levels, rows), or means and, with a level, sds and intervals."""
        sizes = self.model.sizes
        found = {v: np.zeros((sizes[v] or (4 if level else 1), self.n)) for v in targets}
        if not has_closed_form(self.model, targets, values := self.with_absent(targets)):
            return self._integrated(Unknowns(self.model, values), found, level)
        for rows, done in self.complete(targets, FINE if level else 1):
            for v in targets:
                each = done.probabilities(v) if sizes[v] else _means(done, v)
                found[v][: sizes[v] or 1, rows] = done.mean(each)
                self.error = max(self.error, done.error(each))
                if level and not sizes[v]:
                    found[v][1:, rows] = _spread(done, v, each, level)
        return found

    def loglik(self) -> np.ndarray:
        """Give the log density of each row's observed cells, on the linear scale."""
        model, values = self.model, self.values
        if len(values) == len(model.nodes) and not (
            model.fixed or any(map(has_gaps, values.values()))
        ):
            found = np.zeros(self.n)
            for start in range(0, self.n, BLOCK):
                part = {v: column[start : start + BLOCK] for v, column in values.items()}
                total = found[start : start + BLOCK]
                for v, node in enumerate(model.nodes):
                    total += node.log_density(part, part[v])
            return found
        if not has_closed_form(model, None, values := self.with_absent(None)):
            found, self.error = Unknowns(model, values).loglik(2 * POINTS, EFFORT[True][0])
            self.simulated, self.integrated = self.error > 0, True
            return found
        found = np.empty(self.n)
        for rows, done in self.complete(None):
            found[rows] = done.loglik
            self.error = max(self.error, float(abs(done.mean(done.side)).max()))
        return found

    def marked(self, result: Any) -> Any:
        """Say in a result's attrs how it was found, its largest error, and the unseen labels."""
        method = "Simulation" if self.simulated else "Integration" if self.integrated else "Exact"
        result.attrs.update(method=method, se=self.error)
        if self.unseen:
            labels = self.model.labels
            result.attrs["unseen"] = {labels[v]: int(x.sum()) for v, x in self.unseen.items()}
        return result


def predict(
    df: pd.DataFrame,
    model: Model,
    target: Hashable,
    level: float | None,
    probabilities: bool,
    partition: bool = False,
) -> pd.Series | pd.DataFrame:
    """Give each row's posterior mean, or most probable level, of the target."""
    v = model.index(target)
    if level is not None:
        check_share("interval", level)
    if level and model.sizes[v]:
        raise PdgmTypeError(
            f"{target!r} is categorical: it has no interval. Use probabilities=True."
        )
    if probabilities and not model.sizes[v]:
        raise PdgmTypeError(f"{target!r} is numeric: it has no levels. Use interval=0.95.")
    table = NodeColumns(df, model, hidden=v)
    found = table.summaries([v], level)[v]
    if probabilities:
        return table.marked(pd.DataFrame(found.T, df.index, model.level_index(v).copy()))
    if level:
        mean, low, high = (model.dated(v, line) for line in found[[0, 2, 3]])
        sd = to_durations(found[1]) if v in model.zones else found[1]
        parts = {"mean": mean, "sd": sd, "low": low, "high": high}
        return table.marked(pd.DataFrame(parts, df.index))
    best = model.column(v, found.argmax(axis=0)) if model.sizes[v] else model.dated(v, found[0])
    return table.marked(pd.Series(best, df.index, name=target))


def impute(
    df: pd.DataFrame, model: Model, level: float | None, partition: bool = False
) -> pd.DataFrame:
    """Fill each gap in a node's column with its posterior mean or most probable level."""
    if level is not None:
        check_share("interval", level)
    table = NodeColumns(df, model)
    # A label that the network has not seen tells it nothing, but is the user's to keep.
    gaps = {v: gaps_in(table.values[v]) & ~table.unseen.get(v, np.False_) for v in table.stored}
    targets = [v for v in gaps if gaps[v].any()]
    lacking = np.logical_or.reduce([np.zeros(len(df), bool), *gaps.values()])
    some = table.take(lacking)
    found = some.summaries(targets, level) if targets else {}
    codes = {v: found[v].argmax(axis=0) for v in targets if model.sizes[v]}
    _reconcile(some, codes)
    parts = {}
    for name, line in {"estimate": 0, **({"low": 2, "high": 3} if level else {})}.items():
        parts[name] = frame = df.copy()
        for v in gaps if partition else targets:  # a column has one type in all partitions
            filling = codes[v] if v in codes else found[v][line] if v in found else np.empty(0, int)
            filling = filling[gaps[v][lacking]] if v in found else filling
            column = df.iloc[:, table.columns[v]]
            frame.isetitem(table.columns[v], columns.filled(column, model, v, gaps[v], filling))
    return some.marked(pd.concat(parts, axis=1) if level else parts["estimate"])


def draw_gaps(df: pd.DataFrame, model: Model, seed: int, partition: bool = False) -> pd.DataFrame:
    """Fill each row's gaps with one joint draw, given the rest of the row."""
    table, frame = NodeColumns(df, model), df.copy()
    values = table.with_absent(None)
    luck = Luck(row_keys([values[v] for v in model.order if v in values], seed))
    drawn = Unknowns(model, values).completed(luck, *DRAWING, every=True)
    for v, j in table.stored.items():
        gaps = gaps_in(values[v]) & ~table.unseen.get(v, np.False_)
        if partition or gaps.any():
            own = drawn[v][gaps] if model.sizes[v] else model.column(v, drawn[v][gaps])
            whole = v in model.scales and model.scales[v].step == 1
            frame.isetitem(j, columns.filled(df.iloc[:, j], model, v, gaps, own, whole))
    return frame


def logpdf(df: pd.DataFrame, model: Model, partition: bool = False) -> pd.Series:
    """Give the log density of each row's observed cells, on the original scale."""
    table = NodeColumns(df, model)
    found = table.loglik()
    for v, logarithms in table.values.items():
        if model.logged[v] and v not in model.fixed:
            found -= np.nan_to_num(logarithms)
    return table.marked(pd.Series(found, df.index, name="logpdf"))


def _absent(model: Model, v: int, n: int) -> np.ndarray:
    return np.broadcast_to(np.int8(-1) if model.sizes[v] else np.nan, n)


def _means(done: Completion, v: int) -> np.ndarray:
    return np.exp(done.values[v] + done.variance(v) / 2) if done.model.logged[v] else done.values[v]


def _spread(done: Completion, v: int, means: np.ndarray, level: float) -> list[np.ndarray]:
    """Give the sd and the central interval of each row's mixture, the latter by bisection."""
    centre, variance, logged = done.values[v], done.variance(v), done.model.logged[v]
    within = means**2 * np.expm1(variance) if logged else variance
    found = [np.sqrt(done.mean(within + (means - done.mean(means)[done.origin]) ** 2))]
    sd = np.maximum(np.sqrt(variance), 1e-150)
    for share in ((1 - level) / 2, (1 + level) / 2):
        own = centre + sd * ndtri(share)
        low, high = (ends.reduceat(own, done.starts) for ends in (np.minimum, np.maximum))
        for _ in range(40 if done.split else 0):
            middle = (low + high) / 2
            short = done.mean(ndtr((middle[done.origin] - centre) / sd)) < share
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        found.append(np.exp(high) if logged else high)
    return found


def _reconcile(table: NodeColumns, codes: dict[int, np.ndarray]) -> None:
    """Where the cells' own modes make a row impossible, choose each given those before it."""
    model = table.model
    if len(codes) < 2 or not any(map(has_zeros, model.nodes)):
        return
    trial = table.take(np.arange(table.n))
    trial.values |= codes
    if len(rows := np.flatnonzero(trial.loglik() == -np.inf)):
        trial = table.take(rows)
        for v in codes:
            codes[v][rows] = trial.values[v] = trial.summaries([v], None)[v].argmax(axis=0)
