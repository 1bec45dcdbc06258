"""How often 95% intervals hold the truth: python -m benchmarks.coverage [repeats] [setting ...]"""

import sys

import numpy as np
from scipy.special import expit

import pdgm
from pdgm import ConditionalGaussian, Gaussian, Logit, Network, Table

CROP = pdgm.datasets.crop()
FAN = Network(
    {
        "G": Gaussian(50, sd=10),
        "C": Gaussian(3, {"G": 0.5}, sd=lambda parents: np.exp(0.05 * (parents["G"] - 50))),
    }
)
MIXED = Network(
    {
        "plan": Table(["a", "b"], [0.6, 0.4]),
        "G": ConditionalGaussian("plan", {"a": Gaussian(0, sd=1), "b": Gaussian(1, sd=1.5)}),
        "C": Logit(["no", "yes"], -0.5, {"G": 1.0, "plan": {"b": -0.7}}),
    }
)


def no_gaps(frame, rng):
    return frame


def scattered(frame, rng):
    """A fifth of the cells are missing, completely at random."""
    return frame.mask(rng.random(frame.shape) < 0.2)


def dependent(frame, rng):
    """V and G are mostly missing where the crop C is high, which biases the complete rows."""
    chance = np.where(frame["C"] > 50, 0.6, 0.1)
    return frame.assign(**{v: frame[v].mask(rng.random(len(frame)) < chance) for v in "VG"})


SETTINGS = {
    "crop-30": (CROP, 30, no_gaps, {}),
    "crop-200": (CROP, 200, no_gaps, {}),
    "scattered-60": (CROP, 60, scattered, {}),
    "scattered-200": (CROP, 200, scattered, {}),
    "dependent-200": (CROP, 200, dependent, {}),
    "variance-200": (FAN, 200, no_gaps, {"variance": "C"}),
    "variance-scattered-200": (FAN, 200, scattered, {"variance": "C"}),
    "mixed-300": (MIXED, 300, no_gaps, {}),
    "mixed-scattered-300": (MIXED, 300, scattered, {}),
}
EFFECTS = {  # the arguments of `effect`, and the true value
    CROP: {("G", "C"): 0.5 * 0.52, ("E", "N"): 0.70711 * 0.1, ("V", "C"): 0.3 * 0.1 + 0.7 * 0.7},
    FAN: {("G", "C"): 0.5},
    MIXED: {
        ("plan", "G"): 1.0,
        ("G", "C", (0, 1)): 0.6 * (expit(0.5) - expit(-0.5)) + 0.4 * (expit(-0.2) - expit(-1.2)),
    },
}


def coverage(truth, rows, hide, options, repeats):
    """Give each coefficient's and each effect's share of intervals that hold its true value."""
    rng, true = np.random.default_rng(0), truth.coefficients["estimate"]
    held, caught = [], []
    for _ in range(repeats):
        fitted = hide(truth.sample(rows, rng=rng), rng).gm.fit_bn(truth.dag, **options)
        found = fitted.coefficients.reindex(true.index)
        held.append(true.between(found["low"], found["high"]))
        bounds = [(fitted.effect(*ask).interval(), value) for ask, value in EFFECTS[truth].items()]
        caught.append([low <= value <= high for (low, high), value in bounds])
    return np.mean(held, axis=0), np.mean(caught, axis=0)


def spread(shares):
    return f"{shares.mean():.1%} ({shares.min():.1%} to {shares.max():.1%})"


def main(repeats=1000, *names):
    for name in names or SETTINGS:
        coefficients, effects = coverage(*SETTINGS[name], int(repeats))
        print(f"| {name} | {spread(coefficients)} | {spread(effects)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
