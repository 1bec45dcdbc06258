"""Firm arrows: those that the search directs again on other rows, and at another penalty."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pdgm.graphs.orientation import Arc, Pattern
from pdgm.learning.bootstrap import Deal, Dealer, deals
from pdgm.learning.dag.account import class_of
from pdgm.learning.dag.checked import Searched
from pdgm.learning.dag.found import Found
from pdgm.learning.dag.knowledge import Knowledge, Rules
from pdgm.learning.dag.sample import Sample
from pdgm.learning.dag.triples import Triples
from pdgm.sources.pilot import SPREAD
from pdgm.stats.gram import Gram
from pdgm.stats.moments import Moments
from pdgm.stats.regression import EXACT

SHARE = 0.6  # of the rows in each search: few enough to differ, and enough to find the edges
PRICES = (1, 2) * 4  # each search's penalty, as a multiple of the default
METHODS = (
    f"The search was repeated {len(PRICES)} times on {SHARE:.0%} of the rows (or on normal draws "
    "that stand for them), half of the times at twice the penalty. An arrow was called firm if "
    "prior knowledge gave it; if most of those searches directed it, and it entered a collider "
    "that made its parents dependent; or if it followed from such arrows and all of them did."
)


def with_firm_arrows(found: Found, searched: Searched, knowledge: Knowledge) -> Found:
    """Add to a search's account the arrows that hold up."""
    labels = [knowledge.source.labels[j] for j in found.columns]
    firm = [(labels[a], labels[b]) for a, b in _firm(searched, knowledge, found.directed)]
    return replace(found, about={**found.about, "firm": firm}, methods=f"{found.methods} {METHODS}")


def _firm(found: Searched, knowledge: Knowledge, arrows: list[Arc]) -> list[Arc]:
    rules, parents = knowledge.rules(found.score.sample.columns), found.parents
    firm = {arrow for arrow in arrows if rules.directs(*arrow)}
    if len(firm) == len(arrows):
        return arrows
    votes, triples = _votes(found, rules, bool(knowledge)), Triples(found.score, parents)

    def collide(a: int, b: int, c: int) -> bool:
        if a == c or a in parents[c] or c in parents[a]:
            return False
        return triples.tells(a, c, given := triples.separator(a, c), given | {b})

    for a, b in arrows:
        if 2 * votes[a, b] > len(PRICES) and any(collide(a, b, c) for c in parents[b]):
            firm.add((a, b))
    # An arrow that only follows from others inherits their errors, so it needs every vote.
    implied = Pattern(len(parents), firm, [(a, b) for b, own in enumerate(parents) for a in own])
    rules.close(implied)
    firm.update(arrow for arrow in implied.directed() if votes[arrow] == len(PRICES))
    return [arrow for arrow in arrows if arrow in firm]


def _votes(found: Searched, rules: Rules, known: bool) -> Counter[Arc]:
    """Count the searches on parts that direct each arrow.

    They may join only nodes of one family. That is quick, and lets a collider become a triangle.
    """
    plan, near = found.plan, np.zeros(rules.toll.shape, bool)
    for child, own in enumerate(found.parents):
        near[np.ix_([child, *own], [child, *own])] = True
    among = rules.tolled(found.toll).among(near)
    part, votes = _parts(found), Counter[Arc]()
    for price, deal in zip(PRICES, deals([SHARE] * len(PRICES), plan.seed)):
        again = plan._replace(penalty=price * plan.penalty, restarts=0)
        parents = again.run(again.score(part(deal)), among, found.parents)
        votes.update(class_of(parents, rules if known else None).directed())
    return votes


def _parts(found: Searched) -> Callable[[Deal], Sample]:
    """Give the function that draws the search's data as a part of the rows would show them."""
    sample = found.score.sample
    if (
        sample.gram is None and sample.values.size
    ):  # the parts of a mixed table are scored as blocks
        sample = Sample.of(sample.columns, found.judge.gram, sample.n)
    if sample.gram is None:
        return _of_labels((found.score.short or found.score).sample)
    change = _by_theory(sample) if sample.gram.values is None else _by_rows(found, sample.gram)
    gram = sample.gram

    def part(deal: Deal) -> Sample:
        drawn = Gram.of(change(deal), gram.starts, SHARE * gram.n)
        return Sample.of(sample.columns, drawn, SHARE * sample.n)

    return part


def _by_rows(found: Searched, gram: Gram) -> Callable[[Deal], np.ndarray]:
    judge, values = found.judge, gram.values
    rows = judge.blocks.rows
    assert rows is not None and values is not None
    dealer = Dealer.of(judge.source, judge.columns, rows)

    def covariance(counts: np.ndarray) -> np.ndarray:
        taken = np.flatnonzero(counts)
        design = rows.design._replace(counts=counts).take(taken)
        moments = Moments.of(values.take(taken, axis=1), design)
        return moments.scatter / max(moments.mass[0], 1e-300)

    # A part of a long table's pilot strays further than a part of the table would.
    scale = math.sqrt(min(rows.n / found.score.sample.n, 1))
    rest = gram.corr - scale * covariance(dealer.counts)
    return lambda deal: rest + scale * covariance(dealer(deal))


def _by_theory(sample: Sample) -> Callable[[Deal], np.ndarray]:
    """Draw a normal sample's covariance by Bartlett's decomposition, without any rows."""
    assert sample.gram is not None
    corr, p = sample.gram.corr, len(sample)
    signs = np.where(corr[0] < 0, -1, 1)  # turning a column over turns its draws over too
    root = np.linalg.cholesky(corr + 1e3 * EXACT * np.eye(p)) * signs
    rows = max(sample.n * SHARE / (1 - SHARE), p + 1)  # they stray from the whole as a part does

    def covariance(deal: Deal) -> np.ndarray:
        rng = np.random.default_rng(deal[1])
        factor = np.tril(rng.normal(size=(p, p)), -1)
        np.fill_diagonal(factor, np.sqrt(rng.chisquare(rows - np.arange(p))))
        drawn = root @ factor
        return drawn @ drawn.T

    return covariance


def _of_labels(sample: Sample) -> Callable[[Deal], Sample]:
    """Split the count of each combination of labels."""
    codes = np.ascontiguousarray(sample.codes.T)
    keys = codes.view(f"V{codes.strides[0]}")[:, 0]
    _, first, alike = np.unique(keys, return_index=True, return_inverse=True)
    codes, counts = sample.codes.take(first, axis=1), np.bincount(alike, sample.weights)
    lots = np.sum([np.sqrt(np.bincount(own, counts) / sample.n)[own] for own in codes], axis=0)
    dealer = Dealer(SPREAD * lots % 1, counts, np.arange(len(counts)), counts)

    def part(deal: Deal) -> Sample:
        taken = np.flatnonzero(kept := dealer(deal))
        rows: Any = {"codes": codes.take(taken, axis=1), "values": np.empty((len(taken), 0))}
        return replace(sample, n=float(kept.sum()), weights=kept[taken], **rows)

    return part
