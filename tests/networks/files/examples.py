"""Networks for the tests of the file formats."""

import numpy as np

from pdgm.networks.local import Table
from pdgm.networks.network import Network


def random_tables(seed):
    rng, tables = np.random.default_rng(seed), {}
    for i in range(rng.integers(1, 7)):
        parents = [str(name) for name in rng.permutation(list(tables)) if rng.random() < 0.5]
        levels = [f"s{k}" for k in rng.permutation(rng.integers(1, 5))]
        shape = [len(tables[parent].levels) for parent in parents]
        tables[f"v{i}"] = Table(levels, rng.dirichlet(np.ones(len(levels)), shape), parents)
    return Network(dict(reversed(tables.items())))


def contents(network):
    return list(network.locals.items())


def mutations(content, count, pieces):
    """Yield copies of a file with a stretch cut, repeated or replaced."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        start = rng.integers(len(content))
        end = start + rng.choice([0, 1, 1, 3, 12, 60, len(content)])
        options = [b"", content[start:end] * 2, rng.bytes(1), *pieces]
        yield content[:start] + options[rng.integers(len(options))] + content[end:]
