"""Check each node's local distribution against rows, and name the remedy where it is wrong."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from pdgm.display.text import Displayed, Report, counted
from pdgm.errors import check_share, listing
from pdgm.networks.fitting.reader import Rows, complete
from pdgm.networks.inference import truncated
from pdgm.networks.local import Fixed, Table
from pdgm.networks.nodes.additive import Additive, General
from pdgm.networks.parameters import Family, parameters_of
from pdgm.networks.rows import frames
from pdgm.networks.rows.luck import Luck, row_keys
from pdgm.sources.frame import FrameSource, with_derived
from pdgm.stats.logit import derivatives
from pdgm.stats.multiplicity import adjust
from pdgm.stats.regression import least_squares

FEWEST = 20  # rows that a node, or one of its combinations, needs to be checked
# A finding must also be large enough to matter: on many rows every model is slightly wrong.
LARGE = {"curvature": 0.01, "unequal variance": 1.25, "heavy tails": 1.0, "skew": 0.5}
SIZES = {
    "curvature": "a curve explains {:.0%} of the rest",
    "unequal variance": "the sd varies {:.1f}-fold",
    "heavy tails": "excess kurtosis {:.1f}",
    "skew": "skewness {:.1f}",
}
MAX_ROWS = 200_000  # into which a frequency table is spread out
MAX_TERMS = 1_000  # coefficients of a logit with its curves, past which it is not checked
SHOWN = 5  # nodes, the worst first
COLUMNS = ["node", "check", "n", "size", "pvalue"]


class Check(NamedTuple):
    name: str
    size: float
    pvalue: float


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Displayed):
    """`table` has a row for each node and check. `remedies` holds advice, the worst node first."""

    table: pd.DataFrame
    remedies: dict[Hashable, str]
    notes: tuple[str, ...]

    def _report(self) -> Report:
        nodes, lines = counted(self.table["node"].nunique(), "node"), []
        flagged = self.table[self.table["flagged"]]
        for node, remedy in list(self.remedies.items())[:SHOWN]:
            mine = flagged[[v == node for v in flagged["node"]]]
            found = [f"{c} ({SIZES[c].format(size)})" for c, size in zip(mine.check, mine["size"])]
            lines.append(f"{node}: {'; '.join(found)}.\n  {remedy}")
        if milder := list(self.remedies)[SHOWN:]:
            lines.append(f"Milder: {listing(milder)}. See remedies.")
        title = f"Diagnostics: {len(self.remedies) or 'none'} of {nodes} flagged"
        if self.table.empty:
            title = "Diagnostics: no node could be checked"
        return Report(title, *lines, notes=self.notes)


def diagnose(network: Any, frame: pd.DataFrame, alpha: float = 0.05) -> Diagnostics:
    """Test for curvature, unequal variance, heavy tails and skew, with Holm's correction."""
    check_share("alpha", alpha)
    rows, records, seen, few = read_rows(network, frame), [], {}, []
    for node in network.nodes:
        family = parameters_of(network, node)[0]
        if family.is_table or isinstance(network.locals[node], Fixed):  # nothing is assumed
            continue
        held, _ = complete(rows, rows[node], family.members)
        if (n := len(held[node])) < FEWEST:
            few.append(node)
            continue
        seen[node] = family
        found = _checks(network, family, held)
        records += [(node, check.name, n, check.size, check.pvalue) for check in found]
    table = pd.DataFrame(records, columns=COLUMNS).astype({"size": float, "pvalue": float})
    table["adjusted"] = adjust(table["pvalue"].to_numpy(), np.ones(len(table), bool), "holm")
    table["flagged"] = (table["adjusted"] < alpha) & (table["size"].abs() > table.check.map(LARGE))
    findings: dict[Hashable, dict[str, float]] = {}
    for (node, name, _, size, _), flagged in zip(records, table["flagged"]):
        if flagged:
            findings.setdefault(node, {})[name] = size
    worst = sorted(findings, key=lambda node: -max(map(_cost, findings[node].items())))
    remedies = {node: _remedy(network, seen[node], rows, findings[node]) for node in worst}
    notes = [
        f"{counted(len(table), 'check')} on the rows that hold each node's family; one is flagged "
        f"if it is large and significant at {alpha:g} after Holm's correction. See table."
    ]
    if few:
        notes.append(f"Not checked, for having under {FEWEST} such rows: {listing(few)}.")
    if any(isinstance(local, Table) for local in network.locals.values()):
        notes.append("Probability tables assume no shape; df.gm.check(dag) tests the arrows.")
    return Diagnostics(table, remedies, tuple(notes))


def _cost(finding: tuple[str, float]) -> float:
    """Put findings on one scale: roughly what each costs a row in log-likelihood."""
    name, size = finding
    if name in ("curvature", "unequal variance"):
        return -np.log1p(-min(size, 0.999)) / 2 if name == "curvature" else np.log(size) ** 2 / 5
    return np.log1p(size**2 / (6 if name == "skew" else 24)) / 10


def read_rows(network: Any, frame: pd.DataFrame, nodes: Sequence[Hashable] | None = None) -> Rows:
    """Give one row for each observation, in the network's level codes and on its log scale."""
    frame = with_derived(frame, network.nodes)
    source, model = FrameSource(frame), network._model
    nodes = list(network.nodes if nodes is None else nodes)
    positions = [model.index(node) for node in nodes]
    source.indices(nodes)  # each has a column
    values = frames.NodeColumns(frame, model).values
    rows = {node: values[v] for node, v in zip(nodes, positions)}
    source.indices([node for node in network.nodes if node in source.labels])  # no node is a count
    if source.weights is None:
        return rows
    ends = np.rint(source.weights.cumsum() * min(MAX_ROWS / max(source.n, 1), 1))
    times = np.diff(ends, prepend=0).astype(int)
    return {node: column.repeat(times) for node, column in rows.items()}


def _checks(network: Any, family: Family, rows: Rows) -> Iterator[Check]:
    model = network._model
    node = model.nodes[v := model.index(family.node)]
    values = {model.index(label): column for label, column in rows.items()}
    if isinstance(network.locals[family.node], Additive):
        z, ones = normal_scores(node, values, values[v]), np.ones(len(values[v]))
        return _residuals(
            replace(family, by=(), by_levels=()), rows | {family.node: z}, 0 * ones, ones
        )
    if family.levels:
        return _logit(family, node.log_probabilities(values), rows)
    case = family.case(rows)
    return _residuals(family, rows, node.mean(values, case), node.scale(values, case))


def normal_scores(node: Any, values: Any, own: np.ndarray) -> np.ndarray:
    """Give residuals that are standard normal if the node is right (Dunn and Smyth 1996)."""
    low, high = (end.clip(-40, 40) for end in node.noise(values, own))
    wide, z = high - low > 1e-3, (low + high) / 2
    shares = Luck(row_keys([low, high]))("residual")[:, 0]
    z[wide] = truncated.quantile(low[wide], high[wide], shares[wide])
    return z


def _residuals(family: Family, rows: Rows, mean: np.ndarray, sd: np.ndarray) -> Iterator[Check]:
    """Check a numeric node's standardised residuals, one combination of levels at a time."""
    from scipy.stats import kurtosistest, skewtest

    z = (rows[family.node] - mean) / sd
    if np.ptp(z) <= 1e-9:
        return
    bend, fan = np.zeros(4), np.zeros(4)
    for part in _parts(family, rows) if family.inputs else ():
        x = _standardised([rows[parent][part] for parent in family.inputs])
        bend += _curvature(z[part], x, mean[part], sd[part])
        fan += _fanning(z[part], x)
    if bend[1]:
        share = (bend[2] - bend[1] * bend[3] / len(z)) / bend[3]
        yield Check("curvature", max(share, 0), special.chdtrc(bend[1], bend[0]))
    if fan[1]:
        yield Check("unequal variance", np.exp(fan[2] / fan[3]), special.chdtrc(fan[1], fan[0]))
    z = (z - z.mean()) / z.std()
    yield Check(
        "heavy tails", np.mean((z**2) ** 2) - 3, kurtosistest(z, alternative="greater").pvalue
    )
    yield Check("skew", np.mean(z**2 * z), skewtest(z).pvalue)


def _parts(family: Family, rows: Rows) -> list[np.ndarray]:
    """Give the rows of each combination that has enough of them to be checked."""
    case = family.case(rows)
    parts = np.split(np.argsort(case, kind="stable"), np.cumsum(np.bincount(case))[:-1])
    return [part for part in parts if len(part) >= max(FEWEST, 5 * len(family.inputs))]


def _curvature(z: np.ndarray, x: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> list[float]:
    """Score test for squares, cubes and the squared fit, valid under unequal variance too.

    Gives the statistic, its degrees of freedom, and the explained and total sums of squares.
    """
    line = _basis(np.vstack([np.ones(len(z)), x]) / sd * sd.mean())
    z = z - line.T @ (line @ z)
    curves = _basis(np.vstack([x**2, x**2 * x, _standardised([mean]) ** 2]) / sd * sd.mean(), line)
    scores = _basis(curves * z)
    return [np.square(scores.sum(axis=1)).sum(), len(scores), np.square(curves @ z).sum(), z @ z]


def _fanning(z: np.ndarray, x: np.ndarray) -> list[float]:
    """Koenker's test on squared residuals, capped so that outliers do not drown it.

    Gives the statistic, its degrees of freedom, the rows times the log ratio of the sd in the
    widest and the narrowest third, and the rows.
    """
    squares = np.minimum(z**2, 9 * np.mean(z**2))
    terms = _basis(np.vstack([x, x**2]), _basis(np.ones((1, len(z)))))
    if not len(terms) or not squares.var():
        return [0, 0, 0, 0]
    order = np.argsort((fit := terms @ squares) @ terms)
    narrow, _, wide = (np.mean(third**2) + 1e-12 for third in np.array_split(z[order], 3))
    return [fit @ fit / squares.var(), len(terms), len(z) * np.log(wide / narrow) / 2, len(z)]


def _logit(family: Family, logs: np.ndarray, rows: Rows) -> Iterator[Check]:
    """Score test for squares and cubes of the numeric parents in the log odds."""
    x = _standardised([rows[parent] for parent in family.inputs])
    dummies = [rows[v] == k for v, size in zip(family.by, family.shape) for k in range(1, size)]
    odds = logs[1:] - logs[0]
    if len(odds) * (len(odds) + 3 * len(x) + len(dummies)) > MAX_TERMS:
        return
    line = _basis(np.vstack([np.ones(x.shape[1]), x, *dummies, odds]))
    curves = _basis(np.vstack([x**2, x**2 * x]), line)
    scores = []
    for design in (line, np.vstack([line, curves])):
        loglik, gradient, information = derivatives(
            odds @ design.T, design, rows[family.node], None
        )
        scores.append(gradient @ least_squares(information, gradient))
    if (dof := len(curves) * len(odds)) and loglik < 0:
        gain = max(scores[1] - scores[0], 0)
        share = np.clip((gain - dof) / (-2 * loglik), 0, 1)
        yield Check("curvature", share, special.chdtrc(dof, gain))


def _standardised(columns: Any) -> np.ndarray:
    x = np.array(columns)
    x -= x[:, :1].copy()
    sd = x.std(axis=1, keepdims=True)
    return (x - x.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)


def _basis(terms: np.ndarray, beyond: np.ndarray | None = None) -> np.ndarray:
    """Give orthonormal rows that span `terms`, less the span of the orthonormal `beyond`."""
    size = np.linalg.norm(terms, axis=1, keepdims=True)
    terms = terms / np.where(size > 0, size, 1)
    if beyond is not None:
        terms = terms - terms @ beyond.T @ beyond
    values, vectors = np.linalg.eigh(terms @ terms.T)
    kept = values > 1e-10
    return (vectors[:, kept] / np.sqrt(values[kept])).T @ terms


def _remedy(network: Any, family: Family, rows: Rows, findings: dict[str, float]) -> str:
    rows, _ = complete(rows, rows[family.node], family.members)
    if isinstance(network.locals[family.node], General):
        return "Look for outliers or a missing parent, or for rows unlike those that were fitted."
    if not family.levels and (logs := _better_logs(network, family, rows, findings)):
        return f"Refit with log={[*network.log, *logs]!r}, which fits it much better."
    if "curvature" in findings:
        return "Use fit_bn, which fits curves unless form='textbook'."
    if "unequal variance" in findings:
        if not family.forms:
            return f"Refit with variance={[family.node]!r}."
        return "Its fitted sd misses the pattern. Use fit_bn, without variance=."
    if len(np.unique(rows[family.node])) <= 10:
        return f"It has few values. Use df.gm(types={{{family.node!r}: 'categorical'}}).fit_bn."
    return "Look for outliers or a missing parent. Trust its means more than its tails."


def _better_logs(network: Any, family: Family, rows: Rows, findings: dict) -> list[Hashable]:
    """Give the node, its parents or both, if their logarithms cure the first of the findings."""
    if not (parts := _parts(family, rows)):
        return []
    rows = {v: column[np.concatenate(parts)] for v, column in rows.items()}
    parts = _parts(family, rows)

    def refit(logs: list[Hashable]) -> tuple[Rows, np.ndarray, np.ndarray]:
        new = rows | {v: np.log(rows[v]) for v in logs}
        mean, sd = np.empty((2, len(y := new[family.node])))
        for part in parts:
            x = [_standardised([new[parent][part]]) for parent in family.inputs]
            line = _basis(np.vstack([np.ones(len(part)), *x]))
            mean[part] = line.T @ (line @ y[part])
            sd[part] = (y[part] - mean[part]).std() + 1e-9 * y.std()
        return new, mean, sd

    def loglik(logs: list[Hashable]) -> float:
        new, _, sd = refit(logs)
        return -np.log(sd).sum() - (new[family.node].sum() if family.node in logs else 0)

    positive = [v for v in (family.node, *family.inputs) if v not in network.log]
    positive = [v for v in positive if rows[v].min() > 0]
    own = [v for v in positive if v == family.node]
    if not (best := max([[], own, positive[len(own) :], positive], key=loglik)):
        return []
    after = {check.name: check for check in _residuals(family, *refit(best))}
    first = next(iter(findings))
    if first in ("heavy tails", "skew"):  # logarithms cure a long right tail and nothing else
        left = abs(after["skew"].size) if after else 0
        return best if left < min(1, findings.get("skew", 0) / 2) else []
    third = findings[first] / 3 if first == "curvature" else findings[first] ** (1 / 3)
    _, size, pvalue = after.get(first, (first, 0, 1))
    cured = size < max(LARGE[first], third) or pvalue > 0.05
    return best if cured or loglik(best) - loglik([]) > len(rows[family.node]) / 4 else []
