"""The model of the default test: the scale of x and y, the basis, and the weights."""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pdgm.independence.outcome import Hypothesis
from pdgm.independence.regression import Comparison
from pdgm.sources.features import groups_of, width
from pdgm.sources.source import Source
from pdgm.stats import features
from pdgm.stats.association import classical, share_test
from pdgm.stats.basis import LEVEL, Basis, Fit, Library, Name, extend, select
from pdgm.stats.features import Function, Groups, Product, Stack, Term
from pdgm.stats.logit import fit_logit, log_probabilities

MAX_LEVELS = 5  # of a label that gets a logit. More are each too rare to turn steeply
LOGIT_SD = 2.5  # of the prior on a slope, which keeps it finite (Gelman and others 2008)
OVERWHELMING = math.log(1e-8)  # a p-value that no curve too faint to be chosen is likely to give
LEAST_SPREAD = 0.3  # of the mean, so that no row outweighs a typical one more than elevenfold


class Model(NamedTuple):
    """The regression of x's columns, and then y's, on the given ones."""

    fit: Fit
    scored: tuple[int, ...]  # the tested columns that are taken as normal scores

    def terms(self, source: Source) -> tuple[str, ...]:
        """Name what the model has beyond the textbook's lines and indicators."""
        names = [f"normal scores of {source.labels[j]}" for j in self.scored]
        names += [_spell(name, source.labels) for name in self.fit.basis.names]
        return (*names, *["weights for unequal spread"] * (self.fit.weight is not None))


def _spell(name: Name, labels: Sequence[Hashable]) -> str:
    columns = [str(labels[j]) for j in name.columns]
    return {
        "curve": f"a curve in {' × '.join(columns)}",
        "fitted": "a curve in the fitted values",
        "logit": "each side's probabilities by a logit",
        "product": " × ".join(columns),
        "slopes": f"slopes of {''.join(columns[:1])} by {', '.join(columns[1:])}",
        "codes": f"{''.join(columns)} as groups",
    }[name.kind]


def lines(
    source: Source,
    library: Library,
    hypothesis: Hypothesis,
    nominal: Collection[int],
    cross: bool = True,
) -> Fit:
    """Fit the textbook's model, with an intercept for each combination of the given labels."""

    def mark(j: int) -> tuple[float, str]:
        """Order the columns by their data, so that neither their order nor names break a tie."""
        if j in nominal:
            counts = np.bincount(library.rows.codes(j), library.design.counts)
            return float(counts @ counts), str(source.labels[j])
        return fourth_power(library, library.line(j)), str(source.labels[j])

    given = sorted(hypothesis.given, key=mark)
    fixed = tuple(
        groups_of(source, j) if j in nominal else library.line(j)
        for j in given
        if j in source.fixed
    )
    given = [j for j in given if j not in source.fixed]
    labels = [groups_of(source, j) for j in given if j in nominal]
    basis = Basis.of(library, [j for j in given if j not in nominal], labels, cross)
    basis = replace(basis, slopes=fixed)
    tested = hypothesis.x + hypothesis.y
    responses = [groups_of(source, j) if j in nominal else library.line(j) for j in tested]
    return Fit.of(library, basis, responses)


def fourth_power(library: Library, term: Term) -> float:
    """Give a block's mean fourth power, rounded: a figure that no unit, sign or name changes."""
    squares, counts = (library[term] ** 2).sum(axis=0), library.design.counts
    return round(float(squares @ (squares if counts is None else squares * counts)) / library.n, 6)


def choose(library: Library, start: Fit, tested: Sequence[int]) -> Model:
    """Choose the basis; then, if the residuals ask for it, another scale and weights."""
    numbers = [k for k, term in enumerate(start.responses) if not isinstance(term, Groups)]
    if not numbers:  # a probability is never a line in a number
        return Model(extend(library, _with_logits(library, start)), ())
    fit = extend(library, start, rounds=2)  # enough to tell a curve from a skew
    misshapen = features.is_misshapen(library[residuals(fit, numbers)], library.design)
    scored = [k for k, wrong in zip(numbers, misshapen) if wrong]
    if scored:
        responses = [library.scores(t) if k in scored else t for k, t in enumerate(fit.responses)]
        fit = select(library, start.basis, responses)
    elif fit is not start:
        fit = extend(library, fit)
    if len(tested) == 2 and (simpler := _beside_label(library, start.basis, fit, numbers)):
        return Model(simpler, tuple(tested[k] for k in scored))
    if weight := _weights(library, start.basis, residuals(fit, numbers)):
        fit = select(library, fit.basis, fit.responses, weight)
    return Model(fit, tuple(tested[k] for k in scored))


def _beside_label(library: Library, lines: Basis, fit: Fit, numbers: list[int]) -> Fit | None:
    """Refit with only the terms that the number needs beside the label, if the label then stands.

    Where the given columns all but determine a label, enough curves can imitate it and leave
    nothing to test. The label is then the far simpler account of the number.
    """
    if len(numbers) > 1 or not fit.basis.names:
        return None
    (number,) = numbers
    label = fit.responses[1 - number]
    assert isinstance(label, Groups)
    beside = replace(lines, labels=(*lines.labels, label))
    own = select(library, beside, [fit.responses[number]]).basis
    if any(name.kind == "fitted" for name in own.names):  # that curve holds the label itself
        return None
    apart = set(label.columns).isdisjoint
    basis = replace(
        own,
        labels=tuple(other for other in own.labels if other is not label),
        slopes=tuple(
            t for t in own.slopes if not (isinstance(t, Product) and _holds(t.first, label))
        ),
        names=tuple(name for name in own.names if apart(name.columns)),
    )
    simpler = Fit.of(library, basis, fit.responses)
    found = []
    for one in simpler, fit:
        compared = Comparison.split(one.regression, width(fit.responses[0]))
        found.append(
            classical(compared.cross, compared.dof).log_pvalue if compared.is_defined else 0
        )
    return simpler if found[0] < OVERWHELMING < found[1] else None


def _holds(term: Term, label: Groups) -> bool:
    return isinstance(term, Groups) and label.columns[0] in term.columns


def _with_logits(library: Library, fit: Fit) -> Fit:
    """Add each label's probabilities, by a logit on the given numbers and its own fitted values."""
    basis, start, added = fit.basis, 0, []
    for label in fit.responses:
        own = slice(start, start := start + width(label))
        if not basis.numbers or not isinstance(label, Groups) or not 1 < label.size <= MAX_LEVELS:
            continue
        fitted = [fit.fitted(np.eye(len(fit.regression.residual))[:, own])] * bool(basis.labels)
        inputs = Stack((*basis.numbers, *fitted))
        design, codes = library[inputs], library[label.index]
        rows = np.bincount(codes, library.design.counts, label.size)
        codes = np.argsort(np.argsort(-rows, kind="stable"))[
            codes
        ]  # the commonest is the reference
        ridge = np.full(len(design), LOGIT_SD**-2)
        found = fit_logit(design, codes, label.size, ridge, library.design.mass)
        added.append(Function(partial(_probabilities, found.coefficients), inputs))
    if not added or fit.regression.dof < 2 * len(fit.regression.residual) + 2:
        return fit
    basis = replace(basis, slopes=(*basis.slopes, *added), names=(Name("logit", ()),))
    return Fit.of(library, basis, fit.responses)


def _probabilities(coefficients: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return np.exp(log_probabilities(coefficients, inputs)[1:])


def residuals(fit: Fit, responses: Sequence[int]) -> Term:
    """Give the residuals of some responses of one feature each, scaled to a variance of 1."""
    places = np.cumsum([0, *map(width, fit.responses)])[responses]
    left, moments = fit.regression.residual, fit.regression.moments
    scale = np.sqrt(moments.mass.sum() / np.maximum(left.diagonal(), 1e-100))
    return fit.residuals(np.diag(scale)[:, places])


def _weights(library: Library, basis: Basis, residual: Term) -> Term | None:
    """Regress the residuals' size on the given columns, as Glejser (1969) does.

    The weight is the inverse square of the fitted size, which is first shrunk towards its mean by
    James and Stein's factor. It is None where the size does not clearly vary.
    """
    if not basis.numbers and not basis.labels:
        return None
    fit = extend(library, Fit.of(library, basis, [Function(_size, residual)]), rounds=1)
    found = fit.regression
    squares, terms = found.moments.squares()[-1], round(found.moments.n - found.dof) - 1
    if terms < 1 or found.dof < 2 or not squares > found.residual[0, 0]:
        return None
    share = 1 - found.residual[0, 0] / squares
    test = share_test(share, terms, found.moments.n - 1)
    if test.log_pvalue > math.log(LEVEL):
        return None
    relative = fit.fitted(np.array([[1 / found.moments.centre[-1]]]))
    return Function(partial(_inverse_square, 1 - 1 / test.f), relative)


def _size(residuals: np.ndarray) -> np.ndarray:
    return np.abs(residuals).mean(axis=0, keepdims=True)


def _inverse_square(shrinkage: float, size: np.ndarray) -> np.ndarray:
    return np.maximum(1 + shrinkage * (size - 1), LEAST_SPREAD) ** -2
