"""Corrections for the number of tests."""

import numpy as np

from pdgm.errors import PdgmValueError

BENJAMINI = (
    "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate. Journal of the "
    "Royal Statistical Society B 57, 289-300."
)


def adjust(pvalues: np.ndarray, informative: np.ndarray, correction: str | None) -> np.ndarray:
    """Correct the informative tests' p-values for their number; the others become NaN."""
    adjusted = np.where(informative, pvalues, np.nan)
    if correction == "fdr_bh":  # the default, here because statsmodels is slow to import
        order = np.flatnonzero(informative)[np.argsort(-pvalues[informative], kind="stable")]
        adjusted[order] = np.minimum.accumulate(
            pvalues[order] * len(order) / np.arange(len(order), 0, -1)
        )
        return adjusted
    if correction == "holm":  # that of `check`; statsmodels' runs the garbage collector
        order = np.flatnonzero(informative)[np.argsort(pvalues[informative], kind="stable")]
        steps = pvalues[order] * np.arange(len(order), 0, -1)
        adjusted[order] = np.maximum.accumulate(steps).clip(max=1)
        return adjusted
    if correction is None:
        return adjusted
    from statsmodels.stats.multitest import multipletests

    try:
        corrected = multipletests(
            pvalues[informative] if informative.any() else [1], method=correction
        )
    except (ValueError, AttributeError):
        raise PdgmValueError(
            f"correction={correction!r} is unknown. Use 'fdr_bh', 'fdr_by', 'holm', 'bonferroni', "
            "another method of statsmodels' multipletests, or None."
        ) from None
    adjusted[informative] = corrected[1]
    return adjusted
