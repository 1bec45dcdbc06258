"""Two textbook examples to try pdgm on."""

import pandas as pd

from pdgm.networks.local import Gaussian
from pdgm.networks.network import Network
from pdgm.reading.crosstab import from_crosstab


def breast_cancer() -> pd.DataFrame:
    """Give the centre, nuclear grade and outcome of 474 patients, as a frequency table.

    The counts are those of Morrison et al. (1973), as used in chapter 18 of Wasserman's
    *All of Statistics*, where the three columns are X1, X2 and X3.

    >>> breast_cancer().head(2)
       centre      grade   outcome  count
    0  Boston  malignant      died     35
    1  Boston  malignant  survived     59
    """
    header = pd.MultiIndex.from_product([["malignant", "benign"], ["died", "survived"]])
    wide = pd.DataFrame([[35, 59, 47, 112], [42, 77, 26, 76]], ["Boston", "Glamorgan"], header)
    return from_crosstab(wide, names=["centre", "grade", "outcome"])


def crop() -> Network:
    """Give the Gaussian network of a crop's yield.

    Genetic potential (G) and the environment (E) shape the vegetative organs (V), and through them
    the number of seeds (N), their mean weight (W) and the crop (C). The parameters are those of
    chapter 2 of Scutari and Denis, *Bayesian Networks with Examples in R*.

    >>> crop().dag.model_string()
    '[G][E][V|G:E][N|V][W|V][C|N:W]'
    """
    return Network(
        {
            "G": Gaussian(50, sd=10),
            "E": Gaussian(50, sd=10),
            "V": Gaussian(-10.35534, {"G": 0.5, "E": 0.70711}, sd=5),
            "N": Gaussian(45, {"V": 0.1}, sd=9.949874),
            "W": Gaussian(15, {"V": 0.7}, sd=7.141428),
            "C": Gaussian(0, {"N": 0.3, "W": 0.7}, sd=6.25),
        }
    )
