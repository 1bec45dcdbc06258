"""Exchange networks with the peers, and time the reading and writing of BIF.

python -m benchmarks.files DATA exchange   # every table must arrive, in both directions
python -m benchmarks.files DATA speed
"""

import gzip
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyagrum
from pgmpy import readwrite

from benchmarks.harness import best, report, run_r
from pdgm import load
from pdgm.networks.files import save

PGMPY = {
    "bif": (readwrite.BIFReader, readwrite.BIFWriter),
    "bifxml": (readwrite.XMLBIFReader, readwrite.XMLBIFWriter),
}


def gap(network, table_of):
    """Give the largest difference from a peer's tables, each as (array, {variable: levels})."""
    worst = 0.0
    for node, local in network.locals.items():
        array, levels = table_of(node)
        for axis, (name, own) in enumerate(levels.items()):
            own = [level.replace(".", "_") for level in own]  # as two of the writers do
            array = array.take([own.index(v.replace(".", "_")) for v in network.levels[name]], axis)
        array = array.transpose([list(levels).index(name) for name in (*local.parents, node)])
        worst = max(worst, abs(array - local.probabilities).max())
    return worst


def own_tables(path):
    network = load(path)
    return lambda v: (
        network.locals[v].probabilities,
        {name: network.levels[name] for name in (*network.locals[v].parents, v)},
    )


def through_pgmpy(path, back):
    reader, writer = PGMPY[path.suffix[1:]]
    model = reader(str(path)).get_model()
    back.write_text(str(writer(model)))
    cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
    return lambda v: (cpds[v].values, {u: cpds[v].state_names[u] for u in cpds[v].variables})


def through_pyagrum(path, back):
    model = pyagrum.loadBN(str(path))
    pyagrum.saveBN(model, str(back), allowModificationWhenSaving=True)
    return lambda v: (
        model.cpt(v).toarray(),
        {u: model.variable(u).labels() for u in model.cpt(v).names[::-1]},
    )


def through_bnlearn(path, back):
    found = run_r(f"""fit <- bnlearn::read.bif("{path}"); bnlearn::write.bif("{back}", fit)
        reply(lapply(fit, function(v) list(p=I(c(v$prob)), parents=I(v$parents),
                                           levels=lapply(unname(dimnames(v$prob)), I))))""")

    def table(v):
        levels = dict(zip([v, *found[v]["parents"]], found[v]["levels"]))
        return np.reshape(found[v]["p"], [*map(len, levels.values())], order="F"), levels

    return table


def exchange(paths, folder):
    routes = [(through_bnlearn, "bif")]
    routes += [(peer, form) for peer in (through_pgmpy, through_pyagrum) for form in PGMPY]
    for peer, form in routes:
        there, home = [], []
        for source in paths:
            path, back = folder / f"sent.{form}", folder / f"back.{form}"
            save(load(source), folder / "named.bif", rename=True)  # respells child's levels
            save(network := load(folder / "named.bif"), path)
            there.append(gap(network, peer(path, back)))
            home.append(gap(network, own_tables(back)))
        name = peer.__name__.removeprefix("through_")
        print(
            f"| {name} | {form} | {len(there)} | {max(there):.0e} | {max(home):.0e} |", flush=True
        )


def speed(paths, folder):
    for source in paths:
        if (name := source.name.split(".")[0]) not in ("alarm", "hepar2", "pigs"):
            continue
        (path := folder / "net.bif").write_bytes(gzip.decompress(source.read_bytes()))
        peers = {
            "pyAgrum": best(lambda path=path: pyagrum.loadBN(str(path))),
            "pgmpy": best(lambda path=path: readwrite.BIFReader(str(path)).get_model(), 2, 1),
            "bnlearn": run_r(f'library(bnlearn); reply(best(function() read.bif("{path}"), 2, 1))'),
        }
        report(f"Load {name}", best(lambda path=path: load(path)), peers, "2x")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        part = {"exchange": exchange, "speed": speed}[sys.argv[2]]
        part(sorted(Path(sys.argv[1], "discrete").glob("*.bif.gz")), Path(scratch))
