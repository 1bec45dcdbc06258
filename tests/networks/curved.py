"""A table with a known truth that no line or bell describes, and its fit."""

from functools import cache

import numpy as np
import pandas as pd

import pdgm  # noqa: F401

ARROWS = "x, shop -> price; x -> visits; price -> debt; price, shop -> sold; x -> stars"


def table(n=1500, seed=0, x=None):
    """The same seed gives the same noise, so a function `x` gives the rows' counterfactuals."""
    rng = np.random.default_rng(seed)
    x, shop = (x or np.asarray)(rng.uniform(-2, 2, n)), rng.choice(["a", "b", "c"], n)
    price = np.exp(1 + np.tanh(x) + 0.3 * (shop == "b") + 0.2 * rng.normal(size=n))
    debt = np.maximum(np.log(price) - 1.2 + 0.5 * rng.normal(size=n), 0) * 100
    sold = (np.log(price) - 1) ** 2 * 3 - 1.5 + (shop == "c") > rng.logistic(size=n)
    stars = np.digitize(x + rng.normal(size=n), [-1, 0, 1.5])
    names = ["one", "two", "three", "four"]
    columns = {"x": x, "shop": shop, "price": price, "debt": debt, "sold": sold}
    columns["stars"] = pd.Categorical.from_codes(stars, names, ordered=True)
    return pd.DataFrame(columns | {"visits": rng.poisson(np.exp(x**2 / 2))})


@cache
def network():
    return table().gm.fit_bn(ARROWS)
