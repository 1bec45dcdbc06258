"""Small tables that the tests of this folder share."""

import numpy as np
import pandas as pd


def normal(n, columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def levels(n, columns, k, seed=0):
    codes = np.random.default_rng(seed).integers(k, size=(n, len(columns)))
    return pd.DataFrame(codes, columns=list(columns)).astype(str)


def square(*counts):
    cells = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]]
    return pd.DataFrame(np.repeat(cells, counts, axis=0), columns=["x", "y"])


def mixed(n, seed=0):
    """Give numbers, labels and grades that all lean on z."""
    rng = np.random.default_rng(seed)
    z, *noise = rng.normal(size=(7, n))
    u, v, w, a, b, c = (z / 2 + e for e in noise)
    return pd.DataFrame(
        {
            "z": z,
            "u": u,
            "v": v + u / 3,
            "w": w,
            "flag": np.where(a > 0, "yes", "no"),
            "group": np.array(list("pqr"))[np.digitize(b, [-0.5, 0.5])],
            "grade": np.digitize(c, [-1.2, -0.4, 0.4, 1.2]),
        }
    )


def figures(test):
    return test.statistic, test.dof, test.log_pvalue, test.effect, test.n
