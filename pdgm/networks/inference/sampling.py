"""Draw rows from a network, parents first."""

from functools import lru_cache
from typing import Any

import numpy as np

from pdgm.networks.model import Lookup, Model, Regression
from pdgm.threads import in_parallel

BLOCK = 2**15  # rows drawn at a time: few enough to stay in the cache
REPLICATES = 16  # independent runs of a simulation, whose scatter measures its error


def forward(model: Model, n: int, rng: np.random.Generator, known: dict | None = None) -> list:
    """Draw the values of n rows. `known` nodes, whose parents must be known too, are kept.

    Each block of rows has its own generator, so the result does not depend on the threads.
    """
    known = known or {}
    values: list[np.ndarray] = [
        known[v] if v in known else np.empty(n, code_type(size))
        for v, size in enumerate(model.sizes)
    ]
    wanted = [(v, node) for v, node in enumerate(model.nodes) if v not in known]
    steps = {v: thresholds(node.columns) for v, node in wanted if isinstance(node, Lookup)}

    def fill(start: int, seed: np.ndarray) -> None:
        rng = np.random.Generator(np.random.SFC64(seed))
        block = [column[start : start + BLOCK] for column in values]
        for v, node in wanted:
            out = block[v]
            if isinstance(node, Regression):
                case = node.case(block)
                rng.standard_normal(out=out)
                out *= node.scale(block, case)
                out += node.mean(block, case)
            elif isinstance(node, Lookup):
                out[:] = choose(steps[v], rng.random(len(out)), node.case(block))
            elif not model.sizes[v]:
                out[:] = node.quantile(block, rng.standard_normal(len(out)))
            else:
                out[:] = choose(
                    thresholds(np.exp(node.log_probabilities(block))), rng.random(len(out))
                )

    starts = range(0, n, BLOCK)
    seeds = rng.integers(2**63, size=(len(starts), 2))
    in_parallel(lambda block: fill(*block), zip(starts, seeds), "Sampling")
    return values


def code_type(size: int) -> type:
    """The type in which pandas keeps the codes of so many levels; without levels, float."""
    if not size:
        return float
    return np.int8 if size < 127 else np.int16 if size < 32767 else np.int32


def thresholds(weights: np.ndarray) -> np.ndarray:
    """Turn weights (levels, ...) into the points of [0, 1] at which the next level starts."""
    sums = weights.cumsum(axis=0)
    return sums[:-1] / np.where(sums[-1] > 0, sums[-1], 1)


def choose(steps: np.ndarray, uniform: np.ndarray, case: Any = None) -> np.ndarray:
    """Give the level in which each uniform number falls, in its row's `case` of the thresholds."""
    if steps.size == len(steps) > 16:
        return np.searchsorted(steps.ravel(), uniform, side="right")
    codes: np.ndarray = np.zeros(len(uniform), code_type(len(steps) + 1))
    for step in steps:
        codes += (uniform >= (step if case is None else step.take(case))).view(np.int8)
    return codes


@lru_cache(maxsize=4)
def sobol(d: int, n: int) -> np.ndarray:
    """Give REPLICATES fixed, independently shifted runs of n Sobol points: (d, REPLICATES · n)."""
    from scipy.stats import qmc

    rng = np.random.default_rng(0)
    digits = (qmc.Sobol(d, rng=rng, bits=32).random(n).T * 2**32).astype(np.uint32)
    shifts = rng.integers(2**32, size=(d, REPLICATES, 1), dtype=np.uint32)
    return ((digits[:, None] ^ shifts).reshape(d, -1) + 0.5) / 2**32
