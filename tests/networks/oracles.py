"""Random networks, and their answers by brute force from the local distributions alone."""

import itertools

import numpy as np
from scipy import special, stats

from pdgm.networks.local import ConditionalGaussian, Gaussian, Table
from pdgm.networks.network import Network


def random_network(rng, categorical=0, numeric=0, density=0.5, zeros=False):
    """Nodes c0, c1, ... with 2 or 3 levels, then x0, x1, ...; parents come first."""
    locals, levels = {}, {}

    def some(names, most):
        return [name for name in rng.permutation(names).tolist() if rng.random() < density][:most]

    for i in range(categorical):
        parents, own = some(list(levels), 3), list("abc")[: rng.integers(2, 4)]
        table = rng.dirichlet(np.ones(len(own)), [len(levels[p]) for p in parents])
        if zeros:
            table *= table > 0.15
        locals[f"c{i}"] = Table(own, table / table.sum(axis=-1, keepdims=True), parents)
        levels[f"c{i}"] = own
    for i in range(numeric):
        by, inputs = some(list(levels), 2), some([f"x{k}" for k in range(i)], 4)
        cases = {
            key: Gaussian(rng.normal(), {p: rng.normal() for p in inputs}, sd=rng.uniform(0.5, 2))
            for key in itertools.product(*(levels[p] for p in by))
        }
        locals[f"x{i}"] = ConditionalGaussian(by, cases) if by else cases[()]
    return Network(locals)


def components(net):
    """Yield each combination of levels, its probability, and the numeric mean and covariance."""
    numeric = [v for v in net.nodes if v not in net.levels]
    for key in itertools.product(*net.levels.values()):
        state, weight = dict(zip(net.levels, key)), 1.0
        for v in net.levels:
            cell = tuple(net.levels[u].index(state[u]) for u in (*net.locals[v].parents, v))
            weight *= net.locals[v].probabilities[cell]
        cases = [net.locals[v] for v in numeric]
        cases = [x.cases[tuple(state[p] for p in x.by)] if hasattr(x, "by") else x for x in cases]
        slopes = np.array([[x.coefficients.get(p, 0) for p in numeric] for x in cases])
        total = np.linalg.inv(np.eye(len(cases)) - slopes.reshape(len(cases), len(cases)))
        mean = total @ [x.intercept for x in cases]
        yield state, weight, mean, total @ np.diag([x.sd**2 for x in cases]) @ total.T


class Brute:
    """The posterior under point evidence, as a list of normal components."""

    def __init__(self, net, given=None):
        given = given or {}
        self.net, self.numeric = net, [v for v in net.nodes if v not in net.levels]
        seen = [i for i, v in enumerate(self.numeric) if v in given]
        x = np.array([given[self.numeric[i]] for i in seen])
        self.states, logs, means, covs = [], [], [], []
        for state, weight, mean, cov in components(net):
            if weight == 0 or any(given.get(v, level) != level for v, level in state.items()):
                continue
            logs.append(np.log(weight))
            if seen:
                block = cov[np.ix_(seen, seen)]
                logs[-1] += stats.multivariate_normal.logpdf(x, mean[seen], block)
                gain = np.linalg.solve(block, cov[seen]).T
                mean, cov = mean + gain @ (x - mean[seen]), cov - gain @ cov[seen]
            self.states.append(state), means.append(mean), covs.append(cov)
        self.loglik, self.weights = special.logsumexp(logs), special.softmax(logs)
        self.means, self.covs = np.array(means), np.array(covs)
        self.mean = self.weights @ self.means
        apart = self.means - self.mean
        self.cov = np.tensordot(self.weights, self.covs, 1) + (apart.T * self.weights) @ apart

    def probabilities(self, *nodes):
        keys = [tuple(state[v] for v in nodes) for state in self.states]
        cells = itertools.product(*(self.net.levels[v] for v in nodes))
        return np.array([self.weights @ [key == cell for key in keys] for cell in cells])

    def cdf(self, node, x):
        i = self.numeric.index(node)
        return self.weights @ stats.norm.cdf(x, self.means[:, i], np.sqrt(self.covs[:, i, i]))


def some_evidence(net, rng, share=0.4):
    row = net.sample(1, rng=rng).iloc[0]
    return {v: row[v] for v in net.nodes if rng.random() < share}


def with_gaps(frame, rng, share=0.3):
    return frame.mask(rng.random(frame.shape) < share)
