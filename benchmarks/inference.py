"""Questions of a network, beside pyAgrum, bnlearn and PyBNesian.

    python -m benchmarks.inference DATA_FOLDER [part ...]

The parts are the functions listed in PARTS. `agreement` and `numeric` measure accuracy, not time.
"""

# Each lambda is timed before its loop moves on.
# ruff: noqa: B023

import gzip
import json
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import pdgm
from benchmarks.harness import best, report, run_r
from benchmarks.networks_data import load, names, path_of


def in_agrum(folder, name):
    """Read a BIF file with pyAgrum, whose parser needs plainer levels than child's."""
    import pyagrum

    def plain(levels):
        return re.sub(r"[^\s,]+", lambda level: f"L{level[0].encode().hex()}", levels[0])

    text = gzip.decompress(path_of(folder, name).read_bytes()).decode()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "net.bif")
        path.write_text(re.sub(r"(?m)(?<=\] \{)[^}]*|(?<=^  \()[^)]*", plain, text))
        return pyagrum.loadBN(str(path))


def in_r(net):
    """R code that builds a Gaussian or categorical network as `net`, with nodes v0, v1, ..."""
    name, dists = {v: f"v{i}" for i, v in enumerate(net.nodes)}, []

    def vector(items):
        return f"c({json.dumps(list(items))[1:-1]})"

    for v, local in net.locals.items():
        if v in net.levels:
            table = np.moveaxis(local.probabilities, -1, 0)
            levels = ", ".join(f"{name[u]}={vector(net.levels[u])}" for u in (v, *local.parents))
            cells = vector(table.ravel(order="F").tolist())
            dists.append(f"{name[v]}=array({cells}, {vector(table.shape)}, list({levels}))")
        else:
            slopes = "".join(f", {name[p]}={b}" for p, b in local.coefficients.items())
            coef = f"c(`(Intercept)`={local.intercept}{slopes})"
            dists.append(f"{name[v]}=list(coef={coef}, sd={local.sd})")
    arcs = [(name[a], name[b]) for a, b in net.dag.edges]
    model = pdgm.DAG(arcs, nodes=name.values()).model_string()
    listed = ",\n".join(dists)
    return (
        f"library(bnlearn); dag <- model2network('{model}'); dists <- list({listed})\n"
        "for (v in names(dists)) if (is.list(dists[[v]])) dists[[v]]$coef <- "
        "dists[[v]]$coef[c('(Intercept)', parents(dag, v))]\n"
        "net <- custom.fit(dag, dists)\n"
    )


def numbered(frame):
    return frame.set_axis([f"v{i}" for i in range(frame.shape[1])], axis=1)


def questions(net, count, observed):
    """Random targets, each with its own evidence, taken from sampled rows."""
    rng = np.random.default_rng(0)
    for row in net.sample(count, rng=rng).to_dict("records"):
        target, *seen = rng.permutation(net.nodes)[: observed + 1].tolist()
        yield target, {v: row[v] for v in seen}


def positions(net, given):
    """Evidence as pyAgrum takes it fastest."""
    return {v: net.levels[v].index(level) for v, level in given.items()}


def with_gaps(frame, share):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def mean_time(call, arguments):
    def ask_all():
        for some in arguments:
            call(*some)

    return best(ask_all, 1) / len(arguments)


def posterior(engine, network, target, given):
    inference = engine(network)
    inference.setEvidence(given)
    inference.addTarget(target)
    return inference.posterior(target)


def agreement(folder):
    """The largest difference from pyAgrum over all marginals, and over single queries."""
    import pyagrum

    for name in names(folder, "discrete"):
        net, theirs, worst = load(folder, name), in_agrum(folder, name), 0.0
        for observed in (0, 2, min(6, len(net.nodes) - 1), len(net.nodes) // 3):
            for target, given in questions(net, 5, observed):
                engine = pyagrum.LazyPropagation(theirs)
                engine.setEvidence(positions(net, given))
                answer, single = net.query(given=given), net.query(target, given)
                assert answer.method == single.method == "Exact"
                for v, ours in [*((v, answer) for v in net.nodes), (target, single)]:
                    worst = max(worst, abs(ours.marginal(v) - engine.posterior(v).tolist()).max())
        print(f"| {name} | {len(net.nodes)} | {worst:.1e} |", flush=True)


def numeric(folder):
    """Exact means given one node's upper tenth, against the rows of a sample that lie there."""
    for name in names(folder, "gaussian") + names(folder, "mixed"):
        net = load(folder, name)
        rows = net.sample(200_000, rng=0).select_dtypes("number")
        cut = rows[node := rows.columns[-1]].quantile(0.9)
        answer, kept = net.query(given={node: pd.Interval(cut, np.inf)}), rows[rows[node] > cut]
        worst = ((answer.mean - kept.mean()) / kept.sem()).abs().max()
        print(f"| {name} | {len(net.nodes)} | {answer.method} | {worst:.1f} |", flush=True)


def query(folder):
    import pyagrum

    engines = {"lazy": pyagrum.LazyPropagation, "elimination": pyagrum.VariableElimination}
    for name, observed in [("asia", 2), *((n, 6) for n in ("alarm", "hepar2", "andes", "pigs"))]:
        net, theirs = load(folder, name), in_agrum(folder, name)
        asked = list(questions(net, 500, observed))  # all different, and each asked once
        coded = [(target, positions(net, given)) for target, given in asked]
        ours = mean_time(lambda *q: net.query(*q).probabilities, asked)
        peers = {
            f"pyAgrum {kind}": mean_time(partial(posterior, engine, theirs), coded)
            for kind, engine in engines.items()
        }
        report(f"One exact query, {name}, {observed} observed", ours, peers, "2x")


def marginals(folder):
    import pyagrum

    def all_theirs(network, given):
        engine = pyagrum.LazyPropagation(network)
        engine.setEvidence(given)
        return [engine.posterior(v) for v in network.nodes()]

    for name in ("alarm", "hepar2", "andes", "pigs"):
        net, theirs = load(folder, name), in_agrum(folder, name)
        asked = [given for _, given in questions(net, 5, 6)]
        ours = best(lambda: [net.query(given=g).marginals for g in asked], 1)
        peer = best(lambda: [all_theirs(theirs, positions(net, g)) for g in asked], 1)
        report(f"All marginals, {name}, 6 observed", ours / 5, {"pyAgrum": peer / 5}, "2x")


def predict(folder):
    import pyagrum

    def all_theirs(network, frame, target):
        engine = pyagrum.LazyPropagation(network)
        engine.addTarget(target)
        for row in frame.drop(columns=target).apply(lambda c: c.cat.codes).to_dict("records"):
            engine.setEvidence({v: code for v, code in row.items() if code >= 0})
            engine.posterior(target).argmax()

    for name, target in [("alarm", "HYPOVOLEMIA"), ("hepar2", "Cirrhosis")]:
        net, theirs = load(folder, name), in_agrum(folder, name)
        for share in (0, 0.1):
            frame = with_gaps(net.sample(2000, rng=0), share)
            ours = best(lambda: net.predict(frame, target))
            peers = {"pyAgrum": best(lambda: all_theirs(theirs, frame, target), 1)}
            if not share:
                node = f"v{net.nodes.index(target)}"
                code = (
                    "for (v in names(d)) d[[v]] <- factor(d[[v]], dimnames(net[[v]]$prob)[[1]])\n"
                    f"reply(best(function() predict(net, '{node}', d, method='bayes-lw'), 1))"
                )
                peers["bnlearn (approximate)"] = run_r(in_r(net) + code, d=numbered(frame))
            report(f"Predict 2,000 rows, {name}, {share:.0%} gaps", ours, peers, "20x")


def impute(folder):
    net = load(folder, "ecoli70")
    frame = with_gaps(net.sample(5000, rng=0), 0.1)
    code = "reply(best(function() impute(net, d[nodes(net)], method='exact'), 1))"
    peer = run_r(in_r(net) + code, d=numbered(frame))
    ours = best(lambda: net.impute(frame))
    report("Exact imputation, ecoli70, 5,000 rows, 10% gaps", ours, {"bnlearn": peer}, "20x")


def interval(folder):
    crop, ecoli = pdgm.datasets.crop(), load(folder, "ecoli70")
    for name, net, event, node, low, high in [
        ("crop", crop, ("C", 60), "V", 60, 70),
        ("ecoli70", ecoli, ("lacZ", 2), "asnA", 2, 3),
    ]:
        a, b = (f"v{net.nodes.index(v)}" for v in (event[0], node))
        call = f"cpquery(net, {a} > {event[1]}, {b} > {low} & {b} < {high})"
        peer = run_r(f"{in_r(net)}reply(best(function() {call}, 100, 1))")
        asked = f"{event[0]} > {event[1]}", f"{low} < {node} < {high}"
        ours = best(lambda: net.prob(*asked), 100, 1)
        report(f"Interval query, {name}", ours, {"bnlearn cpquery": peer}, "2x")


def sample(folder):
    import pybnesian

    for name in ("ecoli70", "alarm"):
        net = load(folder, name)
        ours = best(lambda: net.sample(10**6), 5)
        peers = {"bnlearn": run_r(f"{in_r(net)}reply(best(function() rbn(net, 1e6), 3))")}
        kind = pybnesian.DiscreteBN if net.levels else pybnesian.GaussianNetwork
        theirs = kind(list(net.nodes), list(net.dag.edges))
        rows = net.sample(20_000, rng=0)
        for v, levels in net.levels.items():  # PyBNesian refuses pandas' own string type
            rows[v] = pd.Categorical.from_codes(rows[v].cat.codes, pd.Index(levels, object))
        theirs.fit(rows)
        peers["PyBNesian"] = best(lambda: theirs.sample(10**6).to_pandas(), 3)
        report(f"Sample a million rows, {name}", ours, peers, "3x")


def large(folder):
    rng, locals = np.random.default_rng(0), {}
    for v in range(2000):
        parents = rng.choice(v, min(v, 3), replace=False).tolist()
        locals[v] = pdgm.Gaussian(0, {p: rng.normal(0, 0.5) for p in parents}, sd=1)
    net = pdgm.Network(locals)
    for observed in (10, 1000):
        (_, given), *_ = questions(net, 1, observed)
        ours = best(lambda: pd.concat([(q := net.query(given=given)).mean, q.sd]), 3)
        report(f"Means and sds of 2,000 nodes, {observed:,} observed", ours, {}, "under 1 s")


PARTS = [interval, impute, large, sample, query, marginals, predict, agreement, numeric]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(sys.argv[1])
