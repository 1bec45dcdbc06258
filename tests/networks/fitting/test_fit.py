import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdgm
from pdgm.errors import LimitError
from pdgm.networks.fitting.fit import fit_bn, fit_gbn
from pdgm.sources.frame import FrameSource

B = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("xyzw"))
G = B.assign(g=np.where(B.w > 0, "hi", "lo"))


@pytest.mark.parametrize(
    ("frame", "dag", "options", "message"),
    [
        (B, "x -> yy", {}, "no column 'yy'. Did you mean 'y'"),
        (G, "g -> y", {}, "'g' holds the categories 'hi' and 'lo'. Use fit_bn"),
        (B.head(3), "x -> y; z -> y", {}, "'y' needs at least 4 complete rows.* has 3"),
        (B.head(0), "x -> y", {}, "has 0"),
        (B.assign(y=np.nan), "x -> y", {}, "0 of 60 rows hold 'x' and 'y'"),
        (B.assign(x=B.x.mask(B.index == 7, np.inf)), "x -> y", {}, "'x' holds infinite"),
        (B.assign(x=0.1), "x -> y", {}, "'x' has one value"),
        (B.assign(z=1.8 * B.x + 32), {"y": list("xwz")}, {}, "'x' and 'z' determine each other"),
        (B.assign(y=B.x + B.z), "x -> y; z -> y", {}, "'y' is an exact linear function"),
        (B, "x -> y", {"log": "y"}, "'y' holds -0.13.*positive"),
        (B, "x -> y", {"log": "z"}, "for log=, called 'z'"),
        (B, "x -> y", {"log": True}, "names of nodes"),
        (B, "x -> y", {"variance": "x"}, "'x' depend on its parents, and it has none"),
        (B.head(12), "x -> y", {"variance": "y"}, "'y' needs at least 15 complete rows"),
        (B.assign(y=B.y * (B.x > 1.3)), "x -> y", {"variance": "y"}, "'y' shrinks to 0"),
        (B, "dag { u [latent] u -> x u -> y }", {}, "unobserved 'u'"),
    ],
)
def test_bad_input_names_the_column_and_the_cause(frame, dag, options, message):
    with pytest.raises(pdgm.PdgmError, match=message):
        frame.gm.fit_gbn(dag, **options)


@pytest.mark.parametrize("prior", [-1, "bdeu", np.nan, {"g": -1}, {"x": 1}])
def test_a_bad_prior_is_refused(prior):
    with pytest.raises(pdgm.PdgmError, match="prior="):
        G.gm.fit_bn("g -> x", prior=prior)


def test_too_many_parents_are_refused_before_anything_is_counted():
    frame = pd.DataFrame(np.random.default_rng(0).integers(4, size=(60, 25))).astype(str)
    for node, table in [(24, frame), ("y", frame.assign(y=B.y))]:
        with pytest.raises(LimitError, match=f"Node {node!r} needs"):
            table.gm.fit_bn({node: list(range(24))}, form="textbook")


def test_fit_gbn_is_the_numeric_case_of_fit_bn():
    assert B.gm.fit_bn("x -> y -> z").locals == B.gm.fit_gbn("x -> y -> z").locals


def test_the_frame_is_neither_changed_nor_kept():
    frame = pd.concat([np.exp(B).mask(B > 1.5)] * 200)
    before = frame.copy()
    saved = pickle.dumps(net := frame.gm.fit_gbn("x -> y", log="y"))
    pd.testing.assert_frame_equal(frame, before)
    assert len(saved) < 10_000
    pd.testing.assert_frame_equal(pickle.loads(saved).coefficients, net.coefficients)


def test_complete_data_take_one_pass():
    class Counting(FrameSource):
        passes = 0

        def with_listed_levels(self):
            return self

        def sum(self, function, columns):
            self.passes += 1
            return super().sum(function, columns)

    fit_gbn(numeric := Counting(np.exp(B)), "x -> y -> z", log="y")
    fit_bn(mixed := Counting(G), "x -> y; g -> y; x -> z", form="textbook")
    assert (numeric.passes, mixed.passes) == (1, 1)


def test_every_member_of_a_class_has_the_same_fit():
    frame = B.cumsum(axis=1)
    net = frame.gm.fit_gbn(pdgm.PDAG("x - y - z"))
    assert net.loglik == pytest.approx(frame.gm.fit_gbn("z -> y -> x").loglik)
    assert_allclose(net.query().mean[["x", "y", "z"]], frame.mean()[:3])
    assert "leaves directions open" in str(net.summary())
    assert "search" not in str(net.summary())


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("categories", [False, True])
def test_the_member_taken_changes_no_answer(categories, gaps):
    frame = B.cumsum(axis=1)
    frame = (frame > 0).map({True: "a", False: "b"}.get) if categories else frame
    frame = frame.mask(B.iloc[::-1].to_numpy() > 1) if gaps else frame
    one, other = (frame.gm.fit_bn(pdgm.PDAG("x - y - z", nodes=list(o))) for o in ("xyz", "zyx"))
    assert one.dag != other.dag
    assert_allclose(one.logpdf(frame), other.logpdf(frame), atol=1e-4 if gaps else 1e-10)


def test_a_fit_on_a_learned_graph_says_what_its_pvalues_ignore():
    frame = B.cumsum(axis=1)
    assert "do not allow for the search" in str(frame.gm.fit_gbn(frame.gm.learn_dag()).summary())


def test_an_open_edge_runs_from_the_category_to_the_number():
    assert G.gm.fit_bn(pdgm.PDAG("w - g")).dag.edges == (("g", "w"),)


def test_a_constant_without_edges_is_left_out_and_listed():
    net = B.assign(w=0.1).gm.fit_gbn("[x][y|x][w]", log="w", variance="y")
    assert net.nodes == ("x", "y")
    assert "one value and no edge: 'w'" in str(net.summary())


def test_any_label_works():
    frame = B.set_axis(pd.Index([0, ("a", 1), "intercept", "net pay"], tupleize_cols=False), axis=1)
    net = frame.gm.fit_gbn({"net pay": [0, ("a", 1), "intercept"]})
    expected = np.linalg.lstsq(np.c_[np.ones(60), B.iloc[:, :3]], B.w)[0]
    assert_allclose(net.coefficients.loc["net pay", "estimate"], expected)
    assert net.coefficients.index.is_unique
    assert "('a', 1)" in str(net.summary())
