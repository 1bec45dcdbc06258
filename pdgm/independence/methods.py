"""Each test in words, for the methods section of a paper."""

from pdgm.independence.outcome import Outcome

AGRESTI = "Agresti, A. (2013). Categorical Data Analysis, 3rd edition. Wiley."
ANDERSON = (
    "Anderson, T. W. (2003). An Introduction to Multivariate Statistical Analysis, 3rd edition. "
    "Wiley."
)
SHAH = (
    "Shah, R. D. and Peters, J. (2020). The hardness of conditional independence testing and the "
    "generalised covariance measure. Annals of Statistics 48, 1514-1538."
)
STROBL = (
    "Strobl, E. V., Zhang, K. and Visweswaran, S. (2019). Approximate kernel-based conditional "
    "independence tests for fast non-parametric causal discovery. Journal of Causal Inference 7."
)
BELL = (
    "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in standard errors for linear "
    "regression with multi-stage samples. Survey Methodology 28, 169-181."
)
RAO = (
    "Rao, J. N. K. and Scott, A. J. (1984). On chi-squared tests for multiway contingency tables "
    "with cell proportions estimated from survey data. Annals of Statistics 12, 46-60."
)
CLUSTERED = "a sandwich variance over the clusters, corrected for their leverage"
IN_TIME = (
    " Each side's own past, trend and seasons were chosen by F tests and added to the given "
    "columns. Delays in both directions were tested with a tenth of the level."
)
DEFAULT = (
    "The default test regresses both sides on the given columns, with splines, products and slopes "
    "by group chosen by score tests at the 1% level. It takes a side as normal scores if its "
    "residuals are skewed or heavy-tailed, and weights the rows if their spread varies. The "
    "residuals' correlation has the classical variance, or a sandwich where that is larger. The "
    "p-value is the lesser of that test's and 60 times that of a test for a curve in either side, "
    "or for an effect that changes with the given columns."
)
TABLES = (
    "Categories alone are tested by G² where every cell is well filled, and otherwise by X² with "
    "its exact mean and variance under permutation within strata."
)
STATISTICS = {
    "g2": ("the likelihood-ratio statistic G², without a continuity correction", AGRESTI),
    "chi2": ("Pearson's X², without a continuity correction", AGRESTI),
    "chi2-sparse": ("Pearson's X², referred to its law under permutation within strata", AGRESTI),
    "cmh": ("the Cochran-Mantel-Haenszel test of general association", AGRESTI),
    "trend": ("Mantel's test of a linear association between scores", AGRESTI),
    "pearson": ("the t test of the partial correlation", ANDERSON),
    "pearson-robust": ("the partial correlation with a sandwich variance", SHAH),
    "spearman": ("the t test of the partial correlation of the mid-ranks", ANDERSON),
    "f": ("Rao's F for Wilks' lambda", ANDERSON),
    "f-robust": ("an F test with a sandwich variance and Satterthwaite's degrees of freedom", SHAH),
    "pearson-cluster": (f"the partial correlation with {CLUSTERED}", BELL),
    "f-cluster": (f"an F test with {CLUSTERED}", BELL),
    "pearson-survey": ("the t test of a weighted regression, with a linearised variance", RAO),
    "f-survey": ("an F test of a weighted regression, with a linearised variance", RAO),
    "rao-scott": ("Pearson's X² with Rao and Scott's second-order correction", RAO),
    "score": ("a score test of a block of features, with a sandwich variance", SHAH),
    "permutation": ("shuffling within the strata of the given columns", AGRESTI),
    "nonlinear": ("the correlations of cosines of the ranks, given random cosine features", STROBL),
}


def described(outcome: Outcome) -> tuple[str, list[str]]:
    """Give the words that follow "We tested ... by", and their references."""
    statistic, reference = STATISTICS[outcome.method]
    if not outcome.chosen:
        return f"{statistic}. {outcome.note}{IN_TIME * outcome.timed}", [reference]
    taken = ", ".join(outcome.terms) or "lines and indicators alone"
    if outcome.method.endswith(("-cluster", "-survey")):
        return f"{statistic}.{IN_TIME * outcome.timed} The model took {taken}.", [reference]
    return f"{statistic}. {DEFAULT}{IN_TIME * outcome.timed} Here it took {taken}.", [
        reference,
        SHAH,
    ]
