"""A standard deviation that depends on the parents, as plain data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pdgm.errors import PdgmValueError


class Form(NamedTuple):
    """How one parent x moves the sd, for an exponent b.

    With a `softness` of 0 the factor is exp(b (x - centre)). Otherwise it is (1 + u²)^(b/2)
    with u = (x - centre) / softness: a power of the distance, rounded off to stay positive.
    """

    centre: float
    softness: float

    def feature(self, x: Any) -> Any:
        """Give the logarithm of the factor at an exponent of 1."""
        offset = x - self.centre
        return np.log(np.hypot(offset / self.softness, 1)) if self.softness else offset


@dataclass(frozen=True)
class Spread:
    """The sd that `variance=` fits: `scale` times one factor for each numeric parent.

    >>> sd = Spread(2.0, parents=("x",), exponents=(1.0,), forms=(Form(50.0, 4.0),))
    >>> float(sd({"x": 53.0}).round(9))  # 2 * hypot(3 / 4, 1)
    2.5
    """

    scale: float
    parents: tuple[Hashable, ...]
    exponents: tuple[float, ...]
    forms: tuple[Form, ...]

    def __post_init__(self) -> None:
        numbers = np.array([self.scale, *self.exponents, *np.ravel(self.forms)], dtype=float)
        matched = len(self.parents) == len(self.exponents) == len(self.forms)
        if not (matched and np.isfinite(numbers).all() and self.scale > 0):
            raise PdgmValueError(
                "A spread needs a positive scale, and a finite exponent and form for each parent."
            )

    def __call__(self, values: Mapping[Hashable, Any]) -> Any:
        terms = zip(self.parents, self.exponents, self.forms)
        power = sum(b * form.feature(values[parent]) for parent, b, form in terms)
        return self.scale * np.exp(np.clip(power, -300, 300))

    def to_plain(self) -> dict[str, Any]:
        """Give everything but `parents`, which are those of the node's coefficients, for JSON."""
        forms = [list(form) for form in self.forms]
        return {"scale": self.scale, "exponents": list(self.exponents), "forms": forms}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any], parents: Sequence[Hashable]) -> Self:
        """Undo `to_plain`."""
        forms = tuple(Form(*map(float, form)) for form in plain["forms"])
        exponents = tuple(map(float, plain["exponents"]))
        return cls(float(plain["scale"]), tuple(parents), exponents, forms)
