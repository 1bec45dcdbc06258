"""One number with its uncertainty."""

import math
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pdgm.display.text import Displayed, Report, counted, format_number
from pdgm.errors import PdgmValueError, check_share


def wilson(share: Any, rows: Any, z: float) -> tuple[Any, Any]:
    """Give the centre and the half-width of Wilson's interval for a share of some rows."""
    half = z * (rows * share * (1 - share) + z**2 / 4) ** 0.5
    return (rows * share + z**2 / 2) / (rows + z**2), half / (rows + z**2)


@dataclass(frozen=True, repr=False)
class Estimate(Displayed):
    """A probability or an effect: its `value`, standard error `se` and `interval()`.

    From data, `se` is the sampling error and `n` counts the rows that meet the condition. For a
    probability in a network it is the error of the computation, 0 where that is exact. For an
    effect it is the sampling error of the fit. `bounds` holds the least and the greatest effect
    among the DAGs that the data cannot tell apart; where they differ, `value` is NaN.

    >>> import pdgm
    >>> died = pdgm.datasets.breast_cancer().gm.prob("outcome == 'died'")
    >>> round(float(died), 4), round(died.se, 4), died.n
    (0.3165, 0.0214, 474)
    """

    value: float
    se: float = 0.0
    what: str = field(default="Estimate", kw_only=True)
    method: str = field(default="", kw_only=True)
    n: int | None = field(default=None, kw_only=True)
    dof: float = field(default=math.inf, kw_only=True)
    bounds: tuple[float, float] | None = field(default=None, kw_only=True)
    limits: tuple[float, float] = field(default=(-math.inf, math.inf), kw_only=True)
    paths: tuple[tuple[tuple, float], ...] = field(default=(), kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give a confidence interval: Wilson's for a share of rows, otherwise value ± t · se.

        >>> Estimate(1.0, 0.5).interval()
        (0.0200..., 1.9799...)
        """
        from scipy.special import ndtri, stdtrit

        check_share("level", level)
        tail = (1 + level) / 2
        t = float(ndtri(tail) if self.dof == math.inf else stdtrit(self.dof, tail))
        centre, half = self.value, t * self.se
        if self.n is not None and self.limits == (0, 1):
            # As many independent rows would give this standard error (Korn and Graubard 1998).
            spread = self.value * (1 - self.value)
            centre, half = wilson(
                self.value, spread / self.se**2 if spread and self.se else self.n, t
            )
        low, high = min(centre - half, self.value), max(centre + half, self.value)
        return max(low, self.limits[0]), min(high, self.limits[1])

    def __float__(self) -> float:
        if math.isnan(self.value):
            raise PdgmValueError(" ".join([f"{self.what} has no single value.", *self.notes]))
        return self.value

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else repr(self)

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def _report(self) -> Report:
        rough = self.se > abs(self.value) / 100  # further digits would be noise
        shown = format_number(self.value, 4 if rough and self.n is None else 6)
        title, lines = f"{self.what} = {shown}", []
        if math.isnan(self.value) and self.bounds:
            title = "{} lies between {} and {}".format(self.what, *map(format_number, self.bounds))
        elif self.se > 0 or (self.n is not None and self.se == 0):
            digits = 4 if rough or self.n is not None else 6
            low, high = (format_number(end, digits) for end in self.interval())
            lines.append(
                f"Standard error {format_number(self.se, 3)}, 95% interval {low} to {high}"
            )
        lines.append(self.method + ("" if self.n is None else f", on {counted(self.n, 'row')}"))
        paths = [(" -> ".join(map(str, path)), share) for path, share in self.paths]
        table = None
        if paths and math.isnan(paths[0][1]):  # a nonlinear effect does not split among its paths
            lines += [f"Path: {path}" for path, _ in paths]
        elif paths:
            table = pd.DataFrame(paths, columns=["path", "carries"])
        return Report(title, *lines, table, notes=self.notes)
