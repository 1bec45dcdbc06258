"""The Network's methods that answer for each row of a table."""

from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import PdgmTypeError, PdgmValueError
from pdgm.networks.inference import interventions
from pdgm.networks.model import Model
from pdgm.networks.rows import counterfactuals, frames, scores, surprises


class RowMethods:
    _model: Model

    def predict(
        self,
        df: Any,
        target: Hashable,
        *,
        interval: float | None = None,
        probabilities: bool = False,
    ) -> Any:
        """Predict a node from the rest of each row: its mean, or its most probable level.

        Gaps and absent columns are summed out. The target's own column is ignored, as are columns
        that are no nodes. `interval=0.95` gives a DataFrame of `mean`, `sd`, `low` and `high`, and
        `probabilities=True` one with a column for each level. The result's `attrs` hold the
        `method`, the largest error `se`, and the `unseen` labels, which count as gaps.
        A Dask DataFrame gives a lazy result.

        >>> import pandas as pd, pdgm
        >>> rows = pd.DataFrame({"V": [80, None], "W": [None, 60]})
        >>> pdgm.datasets.crop().predict(rows, "C").round(1).tolist()
        [65.6, 57.2]
        """
        return frames.over(df, frames.predict, self._model, target, interval, probabilities)

    def impute(
        self, df: Any, *, interval: float | None = None, draws: int | None = None, rng: Any = None
    ) -> Any:
        """Give a copy in which each gap in a node's column holds its mean or most probable level.

        Parameters
        ----------
        df
            A pandas or Dask DataFrame.
        interval
            With 0.95 the result is three tables side by side, under "estimate", "low" and "high".
        draws
            Give a list of so many tables, each filled at random, for multiple imputation. The
            network's own parameters are taken as known.
        rng
            A seed or a NumPy generator, for `draws`.

        Returns
        -------
        DataFrame, or a list of them

        Examples
        --------
        >>> import pandas as pd, pdgm
        >>> pdgm.datasets.crop().impute(pd.DataFrame({"V": [80, 50], "C": [None, 45]})).round(1)
            V     C
        0  80  65.6
        1  50  45.0
        """
        if draws is None:
            return frames.over(df, frames.impute, self._model, interval)
        if interval is not None or not isinstance(draws, Integral) or draws < 1:
            raise PdgmValueError(
                "draws= takes a whole number of tables, such as 5, and no interval=."
            )
        seeds = np.random.default_rng(rng).integers(2**63, size=draws).tolist()
        return [frames.over(df, frames.draw_gaps, self._model, seed) for seed in seeds]

    def logpdf(self, df: Any) -> Any:
        """Give the log density of each row's observed cells; -inf if the row is impossible.

        >>> import pandas as pd, pdgm
        >>> pdgm.datasets.crop().logpdf(pd.DataFrame({"G": [50]})).round(4).tolist()
        [-3.2215]
        """
        return frames.over(df, frames.logpdf, self._model)

    def score(self, df: pd.DataFrame) -> pd.DataFrame:
        """Predict each node's column from the others, and say how well that went.

        Parameters
        ----------
        df
            Rows that the fit has not seen.

        Returns
        -------
        DataFrame
            A row for each node. Numbers have `r2`, `rmse` and the share that their 90% intervals
            `covered`. Labels have `accuracy` and `log_loss`, and two of them an `auc`.

        Examples
        --------
        >>> import pdgm
        >>> crop = pdgm.datasets.crop()
        >>> crop.score(crop.sample(5000, rng=0)).loc["V", ["r2", "covered"]].round(1).tolist()
        [0.8, 0.9]
        """
        return scores.score(df, self._model)

    def surprises(self, df: Any) -> Any:
        """Score how odd each cell is, given the rest of its row.

        The score is √(2 g), where g is the log density that the row would gain if that cell alone
        were put right. It reads as standard deviations, and the cell whose error would explain the
        others scores highest.

        Parameters
        ----------
        df
            A pandas or Dask DataFrame.

        Returns
        -------
        DataFrame
            The rows by the nodes. A gap has no score.

        Examples
        --------
        >>> import pdgm
        >>> crop = pdgm.datasets.crop()
        >>> rows = crop.sample(3, rng=0)
        >>> rows.loc[1, "V"] *= 2
        >>> crop.surprises(rows).stack().idxmax()
        (1, 'V')
        """
        return frames.over(df, surprises.surprises, self._model)

    def what_if(self, df: Any, changes: Mapping) -> Any:
        """Give each row as it would have been: it keeps its own noise, and only descendants move.

        A label or a whole number shows its noise only in part, so the rest is drawn, in the same
        way on every call. Gaps stay gaps.

        Parameters
        ----------
        df
            A pandas or Dask DataFrame.
        changes
            For each node that is set: a value, or a function of its column.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd, pdgm
        >>> rows = pd.DataFrame({"V": [50.0], "W": [40.0]})
        >>> pdgm.datasets.crop().what_if(rows, {"V": lambda v: v + 10}).round(6)
              V     W
        0  60.0  47.0
        """
        if not isinstance(changes, Mapping) or not changes:
            raise PdgmTypeError("changes maps nodes to values or functions, as in {'price': 10}.")
        interventions.check_causal(self, "what_if")
        interventions.check_directions(
            self, [self._model.labels[self._model.index(v)] for v in changes]
        )
        return frames.over(df, counterfactuals.what_if, self._model, changes)

    def forecast(
        self,
        df: pd.DataFrame,
        steps: int,
        *,
        interval: float = 0.95,
        time: Any = None,
        cluster: Any = None,
        rng: Any = 0,
    ) -> pd.DataFrame:
        """Continue a table in time, by simulating many paths of a network with `Lag` nodes.

        Parameters
        ----------
        df, steps
            The rows so far, and the number of steps to add to each of its units.
        interval
            The share of the paths between `low` and `high`. The fit's own error is not in it.
        time, cluster
            As in `df.gm`, where the reading rules do not find them.

        Returns
        -------
        DataFrame
            A row for each unit and coming time. A number has its `mean`, `sd`, `low` and `high`,
            and a label its likeliest `level` with that level's `probability`.

        Examples
        --------
        >>> import pandas as pd, pdgm
        >>> past = pdgm.Lag("x", 1)
        >>> halves = pdgm.Gaussian(0, {past: 0.5}, sd=1)
        >>> net = pdgm.Network({past: pdgm.Gaussian(0, sd=1), "x": halves})
        >>> net.forecast(pd.DataFrame({"year": [2020, 2021], "x": [3.5, 16.0]}), 2)["x"].round(0)
              mean   sd  low  high
        year
        2022   8.0  1.0  6.0  10.0
        2023   4.0  1.0  2.0   6.0
        """
        from pdgm.networks.rows.forecast import forecast

        return forecast(df, self._model, steps, interval, (cluster, time), rng)
