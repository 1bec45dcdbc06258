"""How widely the products of x's and y's residuals vary, and the test that allows for it."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pdgm.independence.design import Design
from pdgm.independence.linear import t_tests
from pdgm.independence.outcome import Outcome
from pdgm.independence.regression import Regression, f_test
from pdgm.stats.tails import f_logsf

HARMLESS = 1.05  # an inflation of the statistic's variance that barely moves the level
HEAVY = 8  # a kurtosis
UNEQUAL = "The residuals have unequal variances or heavy tails, and the test allows for that."

Products = tuple[np.ndarray, np.ndarray, np.ndarray]


def residual_products(residuals: np.ndarray, p: int, weights: np.ndarray | None) -> Products:
    """Sum |a|⁴, |b|⁴ and (|a||b|)⁴; |b|² a a'; and |a|² b b'. The first p residuals are a."""
    a, b, squares = residuals[:p], residuals[p:], np.square(residuals)
    aa, bb = squares if len(squares) == 2 else (squares[:p].sum(axis=0), squares[p:].sum(axis=0))
    waa, wbb = (aa, bb) if weights is None else (aa * weights, bb * weights)
    both = aa * bb
    mixed = both.dot(both if weights is None else both * weights)
    trace = np.array(waa.dot(bb), ndmin=2)
    return (
        np.array([waa.dot(aa), wbb.dot(bb), mixed]),
        (a * wbb) @ a.T if len(a) > 1 else trace,
        (b * waa) @ b.T if len(b) > 1 else trace,
    )


class Spread(NamedTuple):
    """How widely a test's residuals and their products vary. A pair holds x's entry and y's."""

    n: float
    sizes: tuple[int, ...]  # the residuals on each side
    nominal: tuple[bool, ...]
    fourths: tuple[float, ...]  # Σ|a|⁴ and Σ|b|⁴
    inflation: float  # of the statistic, over what normal theory says
    dof: float  # its effective degrees of freedom

    @classmethod
    def of(cls, design: Design, fit: Regression, products: Products) -> "Spread":
        """Find the law of the statistic |Σ a⊗b|².

        Flipping each row's sign at random gives it the mean Σ|a|²|b|² and the variance
        2 (|V|² - Σ|a|⁴|b|⁴), for V = Σ (a⊗b)(a⊗b)'. V is taken as a Kronecker product.
        """
        fourth, over_x, over_y = products
        (*fourths, squares), size = fourth.tolist(), fit.cross.size
        mean = max(sum(over_x.diagonal().tolist()), 1e-300)
        variance = np.vdot(over_x, over_x) / mean * np.vdot(over_y, over_y) / mean - squares
        dof = min(size, mean**2 / variance) if variance > 0 else size
        nominal = design.features[design.k][1] >= 0, design.features[-1][1] >= 0
        return cls(fit.n, fit.cross.shape, nominal, tuple(fourths), fit.n * mean / size, dof)

    def has_heavy_tail(self) -> bool:
        for fourth, size, nominal in zip(self.fourths, self.sizes, self.nominal):
            if self.n * fourth > HEAVY * size**2 and not nominal:
                return True
        return False

    def is_inflated(self, share: float) -> bool:
        """Whether the products vary more than the textbook model lets them.

        `share` is the sum of the squared correlations. In a small sample the products must do so
        clearly, unless both sides also have heavy tails, which is the sharper sign of unequal
        variances. The thresholds keep the level in benchmarks/calibration.py.
        """
        n, sizes, nominal, fourths, inflation, dof = self
        size = sizes[0] * sizes[1]
        if all(nominal) or dof < 0.8 * size:
            return True
        if inflation <= HARMLESS:
            return False
        excesses, tails = [], []  # each side's kurtosis less 1; a number's over the normal one
        for fourth, side, is_nominal in zip(fourths, sizes, nominal):
            observed, normal = n * fourth / side**2, 1 + 2 / side
            excesses.append((observed if is_nominal else normal) - 1)
            tails += [] if is_nominal else [observed / normal]
        slope = excesses[nominal[1]] * sizes[nominal[1]]  # dependence itself makes products larger
        excess = inflation / (1 + slope * share / size)
        noise = math.sqrt(max(math.prod(excesses), 0) / n)
        if excess > max(1 + (1.5 if any(nominal) else 2.5) * noise, HARMLESS):
            return True
        typical = math.prod(tails) ** (1 / len(tails))
        heavy = min(tails) > 0.85 and typical > 1 - 2 / n + 1.3 / n**0.5
        suspect = heavy and (any(nominal) or excess > HARMLESS)
        # A mere suspicion cannot matter where the dependence stands even with the inflation.
        return bool(suspect and special.chdtrc(size, n * share / inflation) > 1e-4)

    def deflate(self, correlations: Any) -> Any:
        return correlations / math.sqrt(max(self.inflation, 1.0))


def rescale(outcome: Outcome, fit: Regression, spread: Spread) -> Outcome:
    """Repeat a textbook test on the correlations divided by the root of their inflation."""
    if outcome.method == "pearson":
        return rescale_t(outcome, spread)
    fit = fit._replace(cross=spread.deflate(fit.cross))
    f = f_test(fit).statistic
    if all(spread.nominal):  # indicators can agree in every row by chance, and F explode
        f = (fit.dof - 1) * float((fit.cross**2).mean())
    log_pvalue = f_logsf(f, spread.dof, outcome.residual_dof)
    return outcome._replace(method="f-robust", statistic=f, dof=spread.dof, log_pvalue=log_pvalue)


def rescale_t(outcome: Outcome, spread: Spread) -> Outcome:
    t, _, log_pvalue, _ = t_tests(spread.deflate(outcome.effect), outcome.dof)
    return outcome._replace(method="pearson-robust", statistic=t, log_pvalue=log_pvalue)
