"""Questions about each row of a DataFrame: prediction, imputation and the log density."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pdgm.data import reading, text
from pdgm.data.frame import FrameSource
from pdgm.data.schema import Kind, Variable
from pdgm.errors import PdgmTypeError, PdgmValueError, check_share, listing
from pdgm.networks.inference import evidence
from pdgm.networks.model import Model, gaps_in, labelled
from pdgm.networks.rows.completion import Completion
from pdgm.networks.rows.pruning import completions, has_zeros
from pdgm.threads import in_parallel

LONG = 2**15  # rows from which threads pay for themselves in hashing text
FINE = 16  # times as many draws for an interval as for a mean


def over(df: Any, function: Callable, *arguments: Any) -> Any:
    """Apply a function to a DataFrame, or lazily to each partition of a Dask DataFrame."""
    if not hasattr(df, "map_partitions"):
        return function(df, *arguments)

    def apply(part: pd.DataFrame) -> Any:
        return function(part, *arguments, partition=True)

    # Enforcing would give an empty partition placeholder categories, which join no others.
    return df.map_partitions(apply, meta=apply(df._meta), enforce_metadata=False)


class NodeColumns:
    """The columns of a DataFrame that are nodes, read as a fit reads them."""

    def __init__(self, df: pd.DataFrame, model: Model, hidden: int | None = None) -> None:
        source = FrameSource(df, freq=False)
        self.df, self.model, self.n = df, model, len(df)
        labels = set(source.labels)
        self.columns = {v: source.index(x) for v, x in enumerate(model.labels) if x in labels}
        if not self.columns:
            raise PdgmValueError(
                f"No column is a node of the network. Its nodes are {listing(model.labels)}."
            )
        self.columns.pop(hidden, None)  # type: ignore[arg-type]
        arrays = {v: source.column(j) for v, j in self.columns.items()}
        if self.n > LONG and sum("str" in str(array.dtype) for array in arrays.values()) > 1:
            read = in_parallel(lambda v: self._read(v, arrays[v]), arrays, "Reading")
        else:
            read = list(map(self._read, arrays, arrays.values()))
        self.values = dict(zip(arrays, read))
        self.error, self.simulated = 0.0, False

    def _read(self, v: int, array: Any) -> np.ndarray:
        label, levels = self.model.labels[v], self.model.levels[v]
        try:
            if levels:
                return self._codes(v, reading.distinct(array))
            values = _numbers(array)
        except (TypeError, ValueError):
            kind = f"the levels {listing(levels)}" if levels else "numbers"
            odd = text.oddest(array[pd.notna(array)].tolist())
            raise PdgmValueError(
                f"Column {label!r} must hold {kind}, not {listing(odd[:3])}. "
                "Convert those cells, dates with pd.to_datetime, or make them gaps."
            ) from None
        logged = self.model.logged[v]
        if (wrong := np.isinf(values) | (values <= 0) if logged else np.isinf(values)).any():
            need = (
                "a log-normal node is positive and finite" if logged else "numbers must be finite"
            )
            raise PdgmValueError(
                f"Column {label!r} holds {values[wrong][0]:g}, and {need}. "
                "Correct those cells, or make them gaps."
            )
        return np.log(values) if logged else values

    def _codes(self, v: int, found: reading.Distinct) -> np.ndarray:
        levels = self.model.levels[v]
        if tuple(found.values) == levels:
            return found.codes
        domain = evidence.domain(self.model, self.model.labels[v])
        spelled = {_spelling(level): code for level, code in domain.codes.items()}
        codes = []
        for value in found.values:
            if value not in domain.codes and len(spelled) == len(levels):
                value = levels[k] if (k := spelled.get(_spelling(value))) is not None else value
            codes.append(
                domain.code(value) if value in domain.codes or text.tidy(value) is not None else -1
            )
        return np.array([*codes, -1], np.min_scalar_type(-len(levels) - 1)).take(found.codes)

    def complete(
        self, targets: Sequence[int] | None, fine: int = 1
    ) -> Iterator[tuple[Any, Completion]]:
        """Complete the rows as far as `targets` need; with None, for the whole likelihood."""
        model, nodes = self.model, self.model.ancestors([*self.values, *(targets or ())])
        values = {
            v: self.values[v] if v in self.values else _absent(model, v, self.n) for v in nodes
        }
        for rows, done in completions(model, targets, values, fine):
            if targets is not None and done.loglik.min() == -np.inf:
                row = self.df.index[rows][[done.loglik.argmin()]].tolist()[0]
                raise PdgmValueError(
                    f"The row with index {row!r} is impossible: this network gives it probability "
                    "0. logpdf(df) is -inf for such rows; correct them, or leave them out."
                )
            self.simulated |= bool(np.any(done.side))
            yield rows, done

    def summaries(self, targets: Sequence[int], level: float | None) -> dict[int, np.ndarray]:
        """Give probabilities as (levels, rows), or means and, with a level, sds and intervals."""
        sizes = self.model.sizes
        found = {v: np.empty((sizes[v] or (4 if level else 1), self.n)) for v in targets}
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
        found = np.empty(self.n)
        for rows, done in self.complete(None):
            found[rows] = done.loglik
            self.error = max(self.error, float(abs(done.mean(done.side)).max()))
        return found

    def marked(self, result: Any) -> Any:
        """Say in a result's attrs how it was found, and its largest error."""
        result.attrs.update(method="Simulation" if self.simulated else "Exact", se=self.error)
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
    if probabilities or level:
        columns = model.level_index(v).copy() if probabilities else ["mean", "sd", "low", "high"]
        return table.marked(pd.DataFrame(found.T, df.index, columns))
    best = model.column(v, found.argmax(axis=0)) if model.sizes[v] else found[0]
    return table.marked(pd.Series(best, df.index, name=target))


def impute(
    df: pd.DataFrame, model: Model, level: float | None, partition: bool = False
) -> pd.DataFrame:
    """Fill each gap in a node's column with its posterior mean or most probable level."""
    if level is not None:
        check_share("interval", level)
    table = NodeColumns(df, model)
    gaps = {v: gaps_in(column) for v, column in table.values.items()}
    targets = [v for v in gaps if gaps[v].any()]
    lacking = np.logical_or.reduce(list(gaps.values()))
    some = table if lacking.all() else NodeColumns(df[lacking], model)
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
            frame.isetitem(table.columns[v], _filled(column, model, v, gaps[v], filling))
    return some.marked(pd.concat(parts, axis=1) if level else parts["estimate"])


def logpdf(df: pd.DataFrame, model: Model, partition: bool = False) -> pd.Series:
    """Give the log density of each row's observed cells, on the original scale."""
    table = NodeColumns(df, model)
    found = table.loglik()
    for v, logarithms in table.values.items():
        if model.logged[v] and v not in model.fixed:
            found -= np.nan_to_num(logarithms)
    return table.marked(pd.Series(found, df.index, name="logpdf"))


def _numbers(array: Any) -> np.ndarray:
    """Read numbers or times, however they are stored."""
    variable = Variable(None, Kind.NUMERIC, date_format=_date_format(array) or "ISO8601")
    return np.asarray(reading.encode(array, variable), float)


def _date_format(array: Any) -> str | None:
    """Give the format of a column of dates that are written as text."""
    if array.dtype.kind in "fiumM":
        return None
    words = text.tidy_levels(reading.distinct(array).values)
    if not words or not isinstance(words[0], str):
        return None
    if text.ISO_DATE.fullmatch(words[0]):
        return "ISO8601"
    return text.date_format(words) if text.OTHER_DATE.fullmatch(words[0]) else None


def _spelling(value: Any) -> Any:
    """Reduce a label to what a text file keeps: readers turn "6" into 6.0, and True into "True"."""
    word = str(text.tidy(value))
    if word.lower() in ("true", "false"):
        return word.lower()
    return Decimal(word) if text.PLAIN.fullmatch(word) else word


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
    trial = NodeColumns(table.df, model)
    trial.values |= codes
    if len(rows := np.flatnonzero(trial.loglik() == -np.inf)):
        trial = NodeColumns(table.df.iloc[rows], model)
        for v in codes:
            codes[v][rows] = trial.values[v] = trial.summaries([v], None)[v].argmax(axis=0)


def _filled(column: pd.Series, model: Model, v: int, gaps: np.ndarray, filling: np.ndarray) -> Any:
    """Put codes or numbers into a column's gaps, and keep its type where that can hold them."""
    dtype, index = column.dtype, column.index
    if isinstance(dtype, np.dtype) and dtype.kind in "iub":
        return column  # it cannot have gaps
    if not model.sizes[v]:
        if (written := _date_format(column.array)) or dtype.kind in "mM":
            filling = pd.to_timedelta(filling * 86_400, unit="s").round("s")
        if dtype.kind == "M":
            filling = (pd.Timestamp(0, tz="UTC") + filling).tz_convert(column.dt.tz)
        elif written:
            filling = (pd.Timestamp(0) + filling).strftime(written.replace("ISO8601", "%Y-%m-%d"))
            column = column.astype(object) if isinstance(dtype, pd.CategoricalDtype) else column
        elif dtype.kind not in "fm":
            column = pd.Series(_numbers(column.array))
    else:
        levels = np.fromiter(model.levels[v], object)
        if isinstance(dtype, pd.CategoricalDtype):
            if new := [x for x in levels if x not in dtype.categories]:
                column = column.cat.set_categories(_extended(dtype.categories, new))
        elif not _holds(dtype, levels):
            column = column.astype(object)
        filling = levels[filling]
    filled = column.array.copy()
    filled[gaps] = pd.array(filling, dtype=column.dtype)
    return pd.Series(filled, index, column.dtype)


def _extended(categories: pd.Index, new: list) -> pd.Index:
    """Add categories in the same type if it holds them, so that partitions still join."""
    levels = np.fromiter([*categories, *new], object)
    return labelled(levels, dtype=categories.dtype if _holds(categories.dtype, levels) else None)


def _holds(dtype: Any, levels: np.ndarray) -> bool:
    try:
        return all(
            kept in (level, str(level)) for kept, level in zip(pd.array(levels, dtype), levels)
        )
    except (TypeError, ValueError):
        return False
