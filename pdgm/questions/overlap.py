"""For whom an effect holds, and how alike the weights make the groups that it compares."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from pdgm.errors import PdgmValueError
from pdgm.questions.roles import MAX_LEVELS, plain, spell
from pdgm.questions.table import Pilot, Table
from pdgm.stats.features import Term

FEW = (
    0.05  # so small a share of rows without peers moves a mean little, and the regression covers it
)
UNSAID = 0.01
LEAST = 0.05  # the share of rows that must be left
MARKS = 0.6  # the F1 score from which a rule describes the rows without peers


def judge(
    table: Table, library: Pilot, inside: Term, covariates: Sequence[int], cause: Hashable
) -> tuple[float, list[str]]:
    """Give the share of the rows for which the effect is estimated, and say which are not."""
    outside = 1 - library[inside][0]
    share = float(outside @ library.mass / library.mass.sum())
    if share < UNSAID:
        return 1.0, []
    if 1 - share < LEAST:
        raise PdgmValueError(
            f"The levels of {cause!r} do not overlap: {table.source.listing(covariates)} all but "
            "fix it, so there are no like rows to compare. Adjust for fewer columns, or name two "
            "levels with between=."
        )
    score, rule = max(_rules(table, library, covariates, outside), default=(0, ""))
    who = f", mostly those with {rule}" if score >= MARKS else ""
    reason = f"have next to no like rows at another level of {cause!r}{who}"
    if share <= FEW:
        return 1.0, [
            f"{share:.0%} of the rows {reason}. For them the effect rests on the regression."
        ]
    return 1 - share, [f"The answer holds for {1 - share:.0%} of the rows. The others {reason}."]


def _rules(
    table: Table, library: Pilot, covariates: Sequence[int], outside: np.ndarray
) -> Iterator[tuple[float, str]]:
    """Give each column's best rules for the rows outside, with their F1 scores."""
    mass, marked = library.mass, outside * library.mass
    for j in covariates:
        v = table.variables[j]
        values, group = np.unique(
            np.where(library.rows.gaps(j), np.nan, library.rows.values(j)), return_inverse=True
        )
        rows, hits = np.bincount(group, mass), np.bincount(group, marked)
        if table.is_label(j) or len(values) <= 2:
            chosen = hits > rows / 2
            names = [str(plain(v, value)) for value in values[chosen]]
            listed = " or ".join(names) if len(names) <= 4 else f"one of {len(names)} values"
            yield (
                2 * hits[chosen].sum() / (rows[chosen].sum() + hits.sum()),
                f"{v.label} = {listed}",
            )
            continue
        known = np.flatnonzero(~np.isnan(values))
        for order, word in ((known, "up to"), (known[::-1], "of at least")):
            scores = 2 * hits[order].cumsum() / (rows[order].cumsum() + hits.sum())
            yield scores.max(), f"{v.label} {word} {spell(v, values[order[scores.argmax()]])}"


def balance(
    table: Table,
    library: Pilot,
    covariates: Sequence[int],
    arm: np.ndarray,
    arms: int,
    weight: Term,
) -> pd.DataFrame:
    """Give the difference of the means in pooled standard deviations; of several, the largest."""
    found = {}
    members = (arm == np.arange(arms)[:, None]) * library.mass
    for j in covariates:
        v, values = table.variables[j], library.rows.values(j)[None]
        if table.is_label(j):
            codes = library.rows.codes(j)
            common = np.argsort(-np.bincount(codes, library.mass), kind="stable")[:MAX_LEVELS]
            values = (codes == common[:, None]).astype(float)
        values = values - values.mean(axis=1, keepdims=True)
        before, after = (
            m / m.sum(axis=1, keepdims=True).clip(1e-300)
            for m in (members, members * library[weight])
        )
        variance = (values**2 @ before.T - (values @ before.T) ** 2).mean(axis=1, keepdims=True)
        apart = [
            values @ (m[1:] - m[0]).T / np.sqrt(variance.clip(1e-300)) for m in (before, after)
        ]
        found[v.label] = [one.flat[np.abs(one).round(9).argmax()] for one in apart]
    index = pd.Index(list(found), name="column", tupleize_cols=False)
    return pd.DataFrame(list(found.values()), index, ["raw", "adjusted"])
