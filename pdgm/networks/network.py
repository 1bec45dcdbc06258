"""The Network: local distributions on a DAG, and the face of every question asked of it."""

from collections.abc import Hashable, Mapping
from functools import cached_property, partial
from graphlib import CycleError
from operator import attrgetter
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from pdgm.display.estimate import Estimate
from pdgm.display.text import Displayed, Report
from pdgm.errors import PdgmValueError
from pdgm.graphs import DAG
from pdgm.networks import matrices
from pdgm.networks.inference import interventions, learned, queries
from pdgm.networks.inference.posterior import Posterior
from pdgm.networks.inference.uncertain import with_reports
from pdgm.networks.local import (
    Frozen,
    Local,
    Table,
    check_dates,
    check_locals,
    check_scores,
)
from pdgm.networks.model import Model
from pdgm.networks.record import Fit
from pdgm.networks.reports import summary
from pdgm.networks.rows.methods import RowMethods
from pdgm.reading.schema import Variable

if TYPE_CHECKING:
    from pdgm.display.picture import Picture
    from pdgm.networks.reports.diagnostics import Diagnostics
    from pdgm.networks.reports.plots import Plots


class Network(RowMethods, Displayed):
    """A Bayesian network: a local distribution for each node, given its parents.

    `df.gm.fit_gbn` and `df.gm.fit_bn` return one. By hand, map each node to a `Gaussian`,
    `LogNormal`, `ConditionalGaussian`, `Table` or `Logit`.

    An event, or evidence, is a dictionary (`{"V": 80, "E": pd.Interval(60, 70), "sex": "f"}`) or a
    string as `DataFrame.query` spells it (`"V == 80 and 60 < E < 70"`). Uncertain evidence gives
    a likelihood for each level: `{"test": {"pos": 0.8, "neg": 0.2}}`.

    `nodes` lists the nodes, `locals` maps them to their distributions, `levels` maps the
    categorical ones to their levels, and `log` lists the log-normal ones. `dates` maps the
    numeric nodes that count days since 1970 to their time zone, or to "" for none. `scores` maps
    few-valued numeric nodes to their values: on a scale of 1 to 5, `s >= 5` means `s > 4.5`.
    `variables` holds how each fitted column was read; rows and evidence are read in the same way.

    >>> from pdgm import Gaussian, Network
    >>> net = Network({"x": Gaussian(0, sd=1), "y": Gaussian(1, {"x": 2}, sd=1)})
    >>> net.query("x", given={"y": 6}).mean.round(6).to_dict()
    {'x': 2.0}
    """

    nodes: tuple[Hashable, ...]
    locals: Mapping[Any, Any]
    levels: Mapping[Any, tuple]
    log: tuple[Hashable, ...]
    dates: Mapping[Any, str]
    scores: Mapping[Any, tuple[float, ...]]
    variables: Mapping[Any, Variable]
    fit: Any
    _model: Model
    _open: tuple  # the edges whose direction the fit's graph left open

    def __init__(
        self,
        locals: Mapping,
        *,
        dates: Any = None,
        scores: Any = None,
        fit: Fit | None = None,
        variables: Mapping | None = None,
    ) -> None:
        check_locals(locals)
        dates, scores = check_dates(dates, locals), check_scores(scores, locals)
        variables = Frozen((v, read) for v, read in (variables or {}).items() if v in locals)
        try:
            model = Model(locals, dates, scores, variables)
        except CycleError:
            _dag_of(locals)  # raises the error that prints the cycle
            raise
        model.predictive = fit is not None and fit.arrows == "predictive"
        levels = Frozen(
            (k, model.levels[v]) for k, v in zip(locals, model.listed) if model.sizes[v]
        )
        arranged = {k: x.arranged(levels) if isinstance(x, Table) else x for k, x in locals.items()}
        vars(self).update(
            nodes=tuple(locals),
            locals=Frozen(arranged),
            levels=levels,
            log=tuple(model.labels[v] for v in model.listed if model.logged[v]),
            dates=dates,
            scores=scores,
            fit=fit,
            variables=variables,
            _model=model,
            _open=fit.pdag.open_edges if fit and fit.pdag is not None else (),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A network does not change. Build another: Network({**net.locals}).")

    def __eq__(self, other: object) -> bool:
        parts = attrgetter("locals", "dates", "scores")
        return isinstance(other, Network) and parts(self) == parts(other)

    def __hash__(self) -> int:
        return hash(frozenset(self.nodes))

    def __reduce__(self) -> tuple:
        kept = {name: getattr(self, name) for name in ("dates", "scores", "fit", "variables")}
        build = partial(type(self), **kept)
        return build, (dict(self.locals),), {"_open": self._open}

    # What the network is

    @cached_property
    def dag(self) -> DAG:
        """The graph.

        >>> import pdgm
        >>> pdgm.datasets.crop().dag.parents("C")
        ('N', 'W')
        """
        return _dag_of(self.locals)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Each parameter by node and term: `estimate`, `se`, `pvalue`, and a 95% `low` to `high`.

        A curved node has the average slope of each number among its parents, and the average
        difference of each level from the first, in its own units or in log odds.

        >>> import pdgm
        >>> float(pdgm.datasets.crop().coefficients.loc[("W", "V"), "estimate"])
        0.7
        """
        return summary.coefficients(self)

    @property
    def sd(self) -> pd.Series:
        """Each numeric node's residual sd: of the logarithm if log-normal, NaN if it varies.

        For an `Additive` node it is the root of the mean variance, in the column's own units.

        >>> import pdgm
        >>> float(pdgm.datasets.crop().sd["V"])
        5.0
        """
        return summary.sds(self)

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood of the rows that were fitted, on the original scale.

        >>> import pdgm
        >>> round(pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade", prior=0).loglik, 1)
        -646.9
        """
        return self._record("loglik").loglik

    @property
    def bic(self) -> float:
        """-2 loglik + parameters · ln n. Lower is better.

        >>> import pdgm
        >>> net = pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade")
        >>> net.bic > -2 * net.loglik
        True
        """
        return self._record("bic").bic

    def summary(self) -> summary.Summary:
        """Show every node's parameters, with their uncertainty where they were fitted.

        >>> import pdgm
        >>> pdgm.datasets.crop().summary()
        Gaussian network: 6 nodes, 6 arrows
        ...
        """
        return summary.Summary(self)

    def table(self, node: Hashable, *, level: float = 0.95) -> pd.DataFrame:
        """Give a probability table, with each cell's count, standard error and interval.

        >>> import pdgm
        >>> net = pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade")
        >>> list(net.table("grade"))
        ['count', 'probability', 'se', 'low', 'high']
        """
        return summary.table(self, node, level)

    def diagnose(self, df: pd.DataFrame, *, alpha: float = 0.05) -> "Diagnostics":
        """Check each node for curvature, unequal variance and heavy tails, and name the remedy.

        >>> import pdgm
        >>> crop = pdgm.datasets.crop()
        >>> crop.diagnose(crop.sample(200, rng=0)).remedies
        {}
        """
        from pdgm.networks.reports import diagnostics

        return diagnostics.diagnose(self, df, alpha)

    # Questions

    def query(self, nodes: Any = None, given: Any = None) -> Posterior:
        """Give the distribution of one node, of a list of nodes, or of all, given evidence.

        >>> import pdgm
        >>> pdgm.datasets.crop().query(["G", "C"], given="V == 80")
        Distribution given V == 80
           mean     sd   2.5%  97.5%
        G    65   8.66  48.03  81.97
        C  65.6  8.542  48.86  82.34
        Exact
        """
        model, given = with_reports(self, given)
        return queries.query(model, nodes, given)

    def prob(self, event: Any, given: Any = None) -> Estimate:
        """Give the probability of an event, given evidence, however far out in the tails.

        >>> import pdgm
        >>> pdgm.datasets.crop().prob("C > 80", given="V > 110")
        P(C > 80 | V > 110) = 0.593163
        Exact
        """
        model, given = with_reports(self, given)
        return queries.prob(model, event, given)

    def most_probable(self, nodes: Any = None, given: Any = None) -> queries.MostProbable:
        """Give the most probable explanation: the likeliest levels, taken together.

        By default it covers all categorical nodes. The other nodes are summed out.

        >>> import pdgm
        >>> net = pdgm.datasets.breast_cancer().gm.fit_bn("centre -> grade")
        >>> dict(net.most_probable())
        {'centre': 'Boston', 'grade': 'benign'}
        """
        model, given = with_reports(self, given)
        return queries.most_probable(model, nodes, given)

    def sample(self, n: int, given: Any = None, rng: Any = None) -> pd.DataFrame:
        """Draw n rows, under any evidence. `rng` is a seed or a NumPy generator.

        >>> import pdgm
        >>> bool(pdgm.datasets.crop().sample(100, given="V > 110", rng=0)["V"].min() > 110)
        True
        """
        model, given = with_reports(self, given)
        return queries.sample(model, n, given, rng)

    def do(self, settings: Any) -> Self:
        """Give the network in which some nodes are set from outside, cut off from their parents.

        >>> import pdgm
        >>> pdgm.datasets.crop().do({"V": 80}).query(["G", "C"]).mean.round(1).to_dict()
        {'G': 50.0, 'C': 65.6}
        """
        return interventions.intervened(self, settings)

    def effect(
        self, cause: Hashable, on: Any, between: Any = None, *, given: Any = None
    ) -> Estimate:
        """Give the total effect of setting `cause`, per unit or `between` two values or levels.

        `on` is a numeric node, for the change in its mean, or an event, for the change in its
        probability. A node with two levels needs no choice of level. Along a curve, the effect per
        unit is the average slope. `given` picks a group, by nodes that the cause does not move.

        The standard error is the fit's. Where the answer rests on a direction that the data leave
        open, see `bounds`. After a search the interval allows for dropped arrows, or the call
        refuses.

        >>> import pdgm
        >>> pdgm.datasets.crop().effect("V", on="C")
        Effect of V on C, per unit = 0.52
        Sum over the directed paths
        path         carries
        V -> W -> C     0.49
        V -> N -> C     0.03
        """
        return learned.effect(self, cause, on, between, given)

    def update(self, df: Any, rows: float | None = None) -> Self:
        """Give the network after more rows. It equals a fit to all of them.

        It serves networks of tables and lines; others must be fitted again.

        Parameters
        ----------
        df
            The new rows. Each node learns from those that hold its whole family.
        rows
            For a network built by hand: how many rows its own numbers are worth.

        Returns
        -------
        Network

        Examples
        --------
        >>> import pandas as pd
        >>> from pdgm import Network, Table
        >>> belief = Network({"coin": Table(["heads", "tails"], [0.5, 0.5])})
        >>> tosses = pd.DataFrame({"coin": ["heads"] * 10})
        >>> belief.update(tosses, rows=10).prob({"coin": "heads"}).value
        0.75
        """
        from pdgm.networks.fitting.update import update

        return update(self, df, rows)

    # Pictures and files

    def draw(self, path: str | PathLike | None = None, **options: Any) -> "Picture":
        """Draw the network, and write SVG, PNG, PDF or DOT if there is a path.

        With `distributions=True` each node shows its own, and with `given=` it does so before and
        after that evidence. The other options are as in `Graph.draw`.

        >>> import pdgm
        >>> picture = pdgm.datasets.crop().draw(given="V == 80")
        """
        from pdgm.networks.reports import picture

        return picture.draw(self, path, **options)

    def adjacency(self, *, weighted: bool = False) -> pd.DataFrame:
        """Give the arrows from rows to columns: as 1 or, if `weighted`, as Gaussian slopes.

        >>> import pdgm
        >>> float(pdgm.datasets.crop().adjacency(weighted=True).loc["G", "V"])
        0.5
        """
        return matrices.slopes(self.dag, self.locals) if weighted else self.dag.adjacency()

    @classmethod
    def from_adjacency(cls, matrix: Any) -> Self:
        """Build a Gaussian network from a matrix of slopes, with intercepts 0 and noise of sd 1.

        >>> Network.from_adjacency([[0, 2], [0, 0]]).locals[1].coefficients[0]
        2.0
        """
        return cls(matrices.gaussians(matrix))

    def to_graphviz(self, **options: Any) -> Any:
        """Give the picture as a `graphviz.Digraph`.

        >>> import pdgm
        >>> pdgm.datasets.crop().to_graphviz().directed
        True
        """
        from pdgm.networks.reports import picture

        return picture.to_graphviz(self, **options)

    @property
    def plot(self) -> "Plots":
        """`compare`, `evidence`, `scatter`, `pairs`, `curves`, `coefficients` and `residuals`.

        >>> import pdgm
        >>> ax = pdgm.datasets.crop().plot.scatter("V", "C", color="E")
        """
        from pdgm.networks.reports import plots

        return plots.Plots(self)

    def save(self, path: str | PathLike, *, rename: bool = False) -> None:
        """Write JSON, BIF or XMLBIF, by the path's ending. `pdgm.load` reads them.

        `rename` lets BIF respell the labels that it cannot hold.

        >>> import pdgm, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     pdgm.datasets.crop().save(f"{folder}/crop.json")
        ...     pdgm.load(f"{folder}/crop.json") == pdgm.datasets.crop()
        True
        """
        from pdgm.networks import files

        files.save(self, path, rename=rename)

    def _record(self, name: str) -> Fit:
        if self.fit is None:
            raise NotFittedError(
                f"This network was not fitted to data, so it has no {name}. "
                "logpdf(df).sum() gives the log-likelihood of any rows."
            )
        return self.fit

    def _report(self, picture: str = "") -> Report:
        families = [
            f"{v} | {', '.join(map(str, local.parents))}" if local.parents else str(v)
            for v, local in self.locals.items()
        ]
        kinds = [type(local).__name__ for local in self.locals.values()]
        nodes = None if picture else pd.DataFrame({"node | parents": families, "kind": kinds})
        lines, notes = summary.fit_lines(self), summary.notes(self)
        return Report(summary.title(self), *lines, nodes, notes=notes, picture=picture)

    def _repr_html_(self) -> str:
        from pdgm.networks.reports import picture

        return self._report(picture.inline(self)).html()


class NotFittedError(PdgmValueError, AttributeError):
    """Also an AttributeError, so that tools which inspect a network pass over it."""


def _dag_of(locals: Mapping[Any, Local]) -> DAG:
    return DAG([(p, v) for v, local in locals.items() for p in local.parents], nodes=locals)
