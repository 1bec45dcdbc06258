"""What a Python user would call instead of each method, by kind of table.

Each function takes the frame and the true DAG. Those for a network's methods fit it first, and
return the call that is timed.
"""

import flopsearch
import pingouin
import pyagrum as gum
import pybnesian as pbn
import statsmodels.formula.api as smf
from causallearn.utils.cit import CIT
from pgmpy import ci_tests
from pgmpy.base import DAG
from pgmpy.metrics import FisherC
from pgmpy.models import LinearGaussianBayesianNetwork
from sklearn.covariance import GraphicalLassoCV
from statsmodels.api import families


def categories(df):
    """PyBNesian takes text only as categories that are not stored by Arrow."""
    text = {name: df[name].astype("category") for name in df.select_dtypes(exclude="number")}
    return df.assign(
        **{k: c.cat.rename_categories(c.cat.categories.astype(object)) for k, c in text.items()}
    )


def causal_learn(df, hypotheses, test):
    used = sorted({name for x, y, given in hypotheses for name in (x, y, *given)})
    data = df[used] if test == "fisherz" else df[used].apply(lambda c: c.factorize()[0])
    run = CIT(data.to_numpy(), test)
    return [run(used.index(x), used.index(y), [*map(used.index, z)]) for x, y, z in hypotheses]


def pgmpy_tests(df, hypotheses, test):
    run = test(df)
    return [run.run_test(x, y, list(given)) for x, y, given in hypotheses]


def pgmpy_check(df, dag, test):
    graph = DAG(dag.edges)
    graph.add_nodes_from(dag.nodes)
    return FisherC(ci_test=test, show_progress=False).evaluate(df, graph)


def pybnesian_fit(df, dag):
    kinds = {0: pbn.DiscreteBN, df.shape[1]: pbn.GaussianNetwork}
    kind = kinds.get(df.select_dtypes("number").shape[1], pbn.CLGNetwork)
    network = kind(list(dag.nodes), list(dag.edges))
    network.fit(categories(df))
    return network


def pyagrum_learn(df):
    learner = gum.BNLearner(df)
    learner.useGreedyHillClimbing()
    return learner.learnDAG()


def pgmpy_gaussian(df, dag):
    network = LinearGaussianBayesianNetwork(dag.edges)
    network.add_nodes_from(dag.nodes)
    network.fit(df)
    return network


def poisson(df, edges):
    cells = df[sorted({v for edge in edges for v in edge})].value_counts().reset_index()
    formula = "count ~ " + " + ".join(f"{a} * {b}" for a, b in edges)
    return smf.glm(formula, cells, family=families.Poisson()).fit()


def calls(kind, df, dag, one, many, cycle):
    """Give, by method and then by peer, a function that prepares the call to time."""

    def now(function, *arguments):
        return lambda: lambda: function(*arguments)

    def fitted(fit, use):
        return lambda: lambda network=fit(df, dag): use(network)  # noqa: B008

    found = {
        "fit_bn": {"PyBNesian": now(pybnesian_fit, df, dag)},
        "sample": {"PyBNesian": fitted(pybnesian_fit, lambda n: n.sample(len(df)).to_pandas())},
    }
    if kind == "gaps":  # no peer fits on rows with gaps, or sums over them
        return {}
    found["logpdf"] = {"PyBNesian": fitted(pybnesian_fit, lambda n: n.logl(categories(df)))}
    if kind == "mixed":
        return found | {
            "learn_dag": {
                "PyBNesian": now(
                    lambda: pbn.hc(
                        categories(df), pbn.CLGNetworkType(), score="bic", operators=["arcs"]
                    )
                )
            }
        }
    test, named = ("gsq", ci_tests.GSq) if kind == "text" else ("fisherz", ci_tests.Pearsonr)
    for method, hypotheses in [("ci_test", [one]), ("ci_tests", many)]:
        found[method] = {
            "causal-learn": now(causal_learn, df, hypotheses, test),
            "pgmpy": now(pgmpy_tests, df, hypotheses, named),
        }
    if kind != "wide":
        found["check"] = {
            "pgmpy": now(pgmpy_check, df, dag, "g_sq" if kind == "text" else "pearsonr")
        }
    if kind == "text":
        return found | {
            "joint": {"pandas": now(lambda: df[["v0", "v1", "v2"]].value_counts(normalize=True))},
            "prob": {"pandas": now(lambda: (df.v1[df.v0 == "low"] == "low").mean())},
            "learn_dag": {"pyAgrum": now(pyagrum_learn, df)},
            "fit_loglinear": {"statsmodels": now(poisson, df, cycle)},
        }
    standard = lambda: ((df - df.mean()) / df.std()).to_numpy()  # noqa: E731
    rest = df.drop(columns="v5")
    return found | {
        "prob": {"pandas": now(lambda: (df.v1[df.v0 > 0] > 0).mean())},
        "independence_graph": {"scikit-learn": now(lambda: GraphicalLassoCV().fit(standard()))},
        "glasso": {"scikit-learn": now(lambda: GraphicalLassoCV().fit(standard()))},
        "spearman": {
            "pingouin": now(lambda: pingouin.partial_corr(df, *one[:2], one[2], method="spearman"))
        },
        "learn_dag": {"FLOP": now(lambda: flopsearch.flop(df.to_numpy(), 2.0, restarts=20))},
        "predict": {"pgmpy": fitted(pgmpy_gaussian, lambda n: n.predict(rest))},
    }
