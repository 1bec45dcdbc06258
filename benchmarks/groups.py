"""The level and power of `compare_groups`: `python -m benchmarks.groups [runs]`.

Each figure is the share of runs that reject at 5%, with 99 permutations.
"""

import sys

import numpy as np
import pandas as pd

import pdgm


def chain(rng, n, p=6, first=0.5, freedom=None):
    """Draw a chain whose links are 0.5, but for the first. `freedom` makes it multivariate t."""
    x = rng.normal(size=(n, p))
    for j in range(1, p):
        x[:, j] += (first if j == 1 else 0.5) * x[:, j - 1]
    return pd.DataFrame(x / np.sqrt(rng.chisquare(freedom, (n, 1))) if freedom else x)


def likert(rng, n):
    items = (chain(rng, n) + 3).round().clip(1, 5)
    return items.mask(rng.random(items.shape) < 0.1)


def mixed(rng, n):
    df = chain(rng, n)
    return df.assign(flag=df.pop(0) > 0.5, kind=pd.cut(df.pop(3), [-99, -1, 0, 99]).astype(str))


SETTINGS = {
    "Normal, 50 and 50 rows": lambda rng: [chain(rng, 50), chain(rng, 50)],
    "30 and 300 rows": lambda rng: [chain(rng, 30), chain(rng, 300)],
    "20 columns, 60 and 120 rows": lambda rng: [chain(rng, 60, 20), chain(rng, 120, 20)],
    "Other means and scales": lambda rng: [chain(rng, 60) * range(1, 7) + 5, chain(rng, 200)],
    "Heavy tails in the small group": lambda rng: [chain(rng, 80, freedom=6), chain(rng, 240)],
    "Likert items, 10% gaps": lambda rng: [likert(rng, 80), likert(rng, 160)],
    "Mixed columns, three groups": lambda rng: [mixed(rng, n) for n in (80, 120, 160)],
    "One link of 0.5 absent, 200 rows each": lambda rng: [chain(rng, 200, 6, 0), chain(rng, 200)],
}


def rejections(draw, seed):
    parts = draw(np.random.default_rng(seed))
    df = pd.concat([part.assign(group=f"g{k}") for k, part in enumerate(parts)])
    result = pdgm.gm(df).compare_groups("group", permutations=99, rng=seed, method="bic")
    overall = [result.pvalue, result.table["adjusted"].min(), result.tests["total strength"]]
    return [*(np.array(overall) <= 0.05), (result.table["pvalue"] <= 0.05).mean()]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| Groups | Overall | Any adjusted pair | Total strength | Each pair |")
    print("|---|---|---|---|---|")
    for name, draw in SETTINGS.items():
        shares = np.mean([rejections(draw, seed) for seed in range(runs)], axis=0)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)
