import numpy as np
from statsmodels.stats.multitest import multipletests

from pdgm.learning.undirected.structure import discoveries


def test_discoveries_are_those_of_benjamini_and_hochberg_among_all_hypotheses():
    rng = np.random.default_rng(0)
    for _ in range(50):
        pvalues = rng.uniform(0, 0.02, size=10)
        expected = multipletests(np.r_[pvalues, np.ones(30)], 0.05, "fdr_bh")[0][:10]
        assert (discoveries(pvalues, 0.05, 40) == expected).all()
