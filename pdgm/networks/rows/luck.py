"""Random numbers that belong to a row, so that no order or partition of a table moves them."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np


class Luck:
    """Uniform numbers that depend on a node's label, not on its place or on other rows.

    Without `keys`, one for each row, all rows get the same numbers.
    """

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self.keys = keys

    def __getitem__(self, rows: Any) -> "Luck":
        return self if self.keys is None else Luck(self.keys[rows])

    def __call__(self, purpose: Any, count: int = 1) -> np.ndarray:
        """Give (rows, count). Each half of a row's numbers is evenly spaced."""
        seed = zlib.crc32(str(purpose).encode())
        rng, half = np.random.default_rng(seed), -(-count // 2)
        runs = [(rng.permutation(half) + offset) / half for offset in (0.25, 0.75)]
        shares = np.concatenate(runs)[None, :count]
        if self.keys is None:
            return shares
        shifts = (scrambled(self.keys + np.uint64(seed)) >> np.uint64(11)) / 2**53
        return ((shares + shifts[:, None]) % 1).clip(1e-12, 1 - 1e-12)


def scrambled(keys: np.ndarray) -> np.ndarray:
    """Mix the bits of unsigned integers, as SplitMix64 does."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def row_keys(columns: Iterable[np.ndarray], seed: int = 1) -> np.ndarray:
    """Hash each row's values, and its number among the rows that are equal to it."""
    keys: Any = np.uint64(seed)
    for x in columns:
        keys = scrambled(keys ^ np.nan_to_num(x + 0.0, nan=np.inf).astype(float).view(np.uint64))
    order = keys.argsort()
    keys[order] += (np.arange(len(keys)) - keys[order].searchsorted(keys[order])).astype(np.uint64)
    return scrambled(keys)
