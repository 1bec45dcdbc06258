"""The next steps of a network whose nodes include lags, by simulating many paths."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pdgm.errors import LimitError, PdgmValueError, check_share
from pdgm.labels import Lag
from pdgm.networks.inference.sampling import forward
from pdgm.networks.model import Model, gaps_in
from pdgm.networks.rows import columns
from pdgm.reading.clock import Clock
from pdgm.reading.dates import to_dates
from pdgm.sources.frame import FrameSource
from pdgm.sources.layout import Declared
from pdgm.sources.series import Series

PATHS = 10_000  # for each unit; a large panel gets fewer
ALL_PATHS, LEAST_PATHS = 100_000, 500
MAX_DRAWS = 200_000_000  # values drawn in all
MONTH = 365.25 / 12


def forecast(
    df: pd.DataFrame, model: Model, steps: int, interval: float, design: tuple, rng: Any
) -> pd.DataFrame:
    """Continue each unit of a table from its own last row. `design` is its cluster and time."""
    lags = {v: label for v, label in enumerate(model.labels) if isinstance(label, Lag)}
    _check(model, lags, steps, interval)
    source = FrameSource(df, False, None, Declared(*design)).in_time()
    window = (series := Series(source, [], 0)).window
    ends = np.flatnonzero(np.diff(window.unit[window.order], append=-1))
    last, now = window.order[ends], [v for v in range(len(model.labels)) if v not in lags]
    paths = min(PATHS, max(ALL_PATHS // len(last), LEAST_PATHS))
    if paths * len(last) * steps * len(model.labels) > MAX_DRAWS:
        raise LimitError(
            f"{steps:,} steps of {len(last):,} units take over {MAX_DRAWS:,} draws. Ask for fewer."
        )

    def history(v: int, back: int) -> np.ndarray:
        """Give each unit's value so many steps before its last."""
        rows = window.earlier(back, False)[last] if back else last
        values = columns.read(model, v, source.column(source.index(model.labels[v]))[rows])
        if (rows < 0).any() or gaps_in(values).any():
            raise PdgmValueError(
                f"A forecast starts from the last {back + 1} steps of {model.labels[v]!r}, and a "
                "value there is missing. Fill it in with impute, or cut the table off before it."
            )
        return np.repeat(values, paths)

    past: dict[tuple, np.ndarray] = {}  # by node and step, where 0 is the last row
    for label in lags.values():
        v = model.index(label.column)
        past |= {(v, -back): history(v, back) for back in range(label.steps)}
    traits = {v: history(v, 0) for v in now if _is_trait(source, model.labels[v], window.unit)}
    generator, found, depth = np.random.default_rng(rng), [], max(x.steps for x in lags.values())
    for step in range(1, steps + 1):
        known = {v: past[model.index(x.column), step - x.steps] for v, x in lags.items()}
        values = forward(model, len(last) * paths, generator, known | traits)
        past = {key: old for key, old in past.items() if key[1] > step - depth}
        past |= {(v, step): values[v] for v in now}
        shown = [v for v in model.listed if v in now and v not in traits]
        parts = {
            model.labels[v]: _summary(model, v, values[v].reshape(-1, paths), interval)
            for v in shown
        }
        found.append(pd.concat(parts, axis=1))
    table = pd.concat(found).sort_index(kind="stable")
    return table.set_axis(_index(source, series, last, steps))


def _check(model: Model, lags: dict[int, Lag], steps: Any, interval: float) -> None:
    check_share("interval", interval)
    if not isinstance(steps, Integral) or steps < 1:
        raise PdgmValueError(f"steps={steps!r} must be a whole number, 1 or more.")
    if not lags:
        raise PdgmValueError(
            "A forecast needs a network with lags. Fit one on df.gm.learn_dag(lags=2), or name "
            "pdgm.Lag nodes in its DAG."
        )
    for label in lags.values():
        if label.column not in model.position:
            raise PdgmValueError(
                f"The network has {label!r} but not {label.column!r}, so it cannot carry that "
                "series on. Add it to the DAG."
            )


def _is_trait(source: FrameSource, label: Hashable, unit: np.ndarray) -> bool:
    """Whether a column of a panel stays the same within each unit."""
    if label not in source.labels or not unit.any():
        return False
    return bool(pd.Series(source.column(source.index(label))).groupby(unit).nunique().eq(1).all())


def _summary(model: Model, v: int, draws: np.ndarray, interval: float) -> pd.DataFrame:
    if model.sizes[v]:
        shares = np.array([(draws == code).mean(axis=1) for code in range(model.sizes[v])])
        return pd.DataFrame(
            {"level": model.column(v, shares.argmax(axis=0)), "probability": shares.max(axis=0)}
        )
    draws = model.column(v, draws)
    low, high = np.quantile(draws, [(1 - interval) / 2, (1 + interval) / 2], axis=1)
    return pd.DataFrame(
        {"mean": draws.mean(axis=1), "sd": draws.std(axis=1), "low": low, "high": high}
    )


def _index(source: FrameSource, series: Series, last: np.ndarray, steps: int) -> pd.Index:
    """Name each unit's next times."""
    layout, places = series.timed, series.window.place[last]
    zone = source.variable(layout.time[0]).zone or ""
    ahead = {place: _next_times(series.clock, place, steps, zone) for place in set(places.tolist())}
    name = source.labels[layout.time[0]] if len(layout.time) == 1 else "time"
    times = ahead[places[0]].append([ahead[place] for place in places[1:]])
    times = times.rename(name if series.clock.spacing else "step")
    if not layout.series:
        return times
    units = [
        pd.Index(source.column(j)[last.repeat(steps)], name=source.labels[j])
        for j in layout.series.columns
    ]
    return pd.MultiIndex.from_arrays([*units, times])


def _next_times(clock: Clock, place: int, steps: int, zone: str) -> pd.Index:
    counted = np.arange(1, steps + 1)
    if not clock.spacing:
        return pd.Index(counted)
    if not clock.dated:
        times = clock.times[place] + clock.spacing * counted
        return pd.Index(times if (times % 1).any() else times.astype(int))
    seen = to_dates(clock.times[max(place - 30, 0) : place + 1], zone).round("ms")
    if months := round(clock.spacing / MONTH) * (
        abs(clock.spacing / MONTH - round(clock.spacing / MONTH)) < 0.1
    ):
        step: Any = (
            pd.offsets.MonthEnd(months) if seen.is_month_end.all() else pd.DateOffset(months=months)
        )
    elif round(clock.spacing, 1) == 1 and len(seen) > 14:
        week = np.isin(np.arange(7), seen.day_of_week)
        step = pd.offsets.CustomBusinessDay(weekmask=week.tolist())
    else:
        step = pd.Timedelta(days=clock.spacing).round("ms")
    return pd.DatetimeIndex([seen[-1] + k * step for k in counted.tolist()])
