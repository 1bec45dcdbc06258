"""What every group of the accessor's methods stands on: a source for each call."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pdgm import blas
from pdgm.sources.frame import FrameSource
from pdgm.sources.source import Source

Seed = int | np.random.Generator | None


class Methods:
    def __init_subclass__(cls) -> None:
        blas.limit_methods(cls)

    def __init__(self, table: Any) -> None:
        self._table = table

    def _source(self, follows: Collection[str] = ()) -> Source:
        """Give a source for one call, by a method that `follows` these parts of a design.

        They are among "cluster", "time", "weights" and "strata". A part that the user declared and
        the method does not follow is refused, so none is ever ignored.
        """
        return self._fresh().following(follows)

    def _fresh(self) -> Source:
        table = self._table
        return FrameSource(table) if isinstance(table, pd.DataFrame) else table.fresh()
