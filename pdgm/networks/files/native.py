"""pdgm's own format: versioned JSON that holds any network to the last bit (docs/files.md)."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pandas.tseries.frequencies import to_offset

from pdgm.errors import LimitError, PdgmError, PdgmValueError
from pdgm.graphs import PDAG
from pdgm.graphs.evidence import Evidence
from pdgm.networks import linear
from pdgm.networks.files.exchange import MAX_TOTAL_CELLS
from pdgm.networks.files.labels import decode, encode
from pdgm.networks.local import ConditionalGaussian, Fixed, Gaussian, Local, Logit, LogNormal, Table
from pdgm.networks.nodes.additive import Additive, AdditiveLogit, General
from pdgm.networks.parameters import parameters_of
from pdgm.networks.record import Fit
from pdgm.networks.spread import Spread
from pdgm.reading.schema import Kind, Variable

FORMAT, VERSION = "pdgm.network", 2
KINDS: dict[str, Any] = {"additive": Additive, "additive logit": AdditiveLogit}
# How a column was read. Its levels are the node's, and the rest of its record is of no further use.
READ = {
    "numbers": bool,
    "time": bool,
    "date_format": str,
    "period": str,
    "unit": str,
    "ordered": bool,
}


def write(network: Any, rename: bool) -> str:
    """Write a network as JSON, with a line for each node."""
    _check_cases(network.locals)
    nodes = []
    for name, local in network.locals.items():
        extra: dict[str, Any] = {"zone": network.dates[name]} if name in network.dates else {}
        extra |= {"scores": network.scores[name]} if name in network.scores else {}
        if read := network.variables.get(name):
            kept = {field: getattr(read, field) for field in (*READ, "kind", "unknown")}
            extra["read"] = kept
        try:
            nodes.append(json.dumps({"name": encode(name), **_plain(local), **extra}))
        except PdgmError as error:
            raise type(error)(f"Node {name!r} cannot be saved. {error}") from None
    fit = None if network.fit is None else _plain_fit(network.fit)
    head = f'{{"format": "{FORMAT}", "version": {VERSION}, "nodes": [\n'
    tail = f'\n], "open": {json.dumps(_edges(network._open))}, "fit": {json.dumps(fit)}}}\n'
    return head + ",\n".join(nodes) + tail


def read(content: bytes, build: Callable) -> Any:
    """Parse what `write` wrote, in this or an earlier version, and `build` the network."""
    text = content.decode("utf-8-sig")
    with _part("the file"):
        plain = json.loads(text)
    if not isinstance(plain, dict) or plain.get("format") != FORMAT:
        raise PdgmValueError(f'it lacks "format": "{FORMAT}", so pdgm did not write it.')
    if (version := plain.get("version")) not in range(1, VERSION + 1):
        newer = isinstance(version, int) and version > VERSION
        raise PdgmValueError(
            f"its version is {version!r}, and this pdgm reads versions up to {VERSION}. "
            + ("Upgrade pdgm." if newer else "Save the network again.")
        )
    locals, dates, scores = {}, dict[Any, str](), dict[Any, list]()
    variables: dict[Any, Variable] = {}
    with _part("the list of nodes"):
        for k, node in enumerate(_list(plain["nodes"]), 1):
            with _part(f"node {k}"):
                if (name := decode(node["name"])) in locals:
                    raise ValueError(f"{name!r} is listed twice")
                locals[name] = _local(node)
                dates |= {name: node["zone"]} if "zone" in node else {}
                scores |= {name: node["scores"]} if "scores" in node else {}
                variables |= {name: _variable(name, node, locals[name])} if "read" in node else {}
        _check_cases(locals)
    with _part("the fit"):
        fit = None if plain["fit"] is None else _fit(plain["fit"], locals)
    with _part("the network"):
        network = build(locals, dates=dates, scores=scores, fit=fit, variables=variables)
        vars(network)["_open"] = tuple((a, b) for a, b in map(_labels, plain["open"]))
        if not all(a in locals and b in locals for a, b in network._open):
            raise ValueError("an open edge joins unknown nodes")
        for name, record in fit.nodes.items() if fit else ():
            if record.shared.shape[:2] != parameters_of(network, name)[1].shape:
                raise ValueError(f"the fit does not match the parameters of {name!r}")
    return network


@contextmanager
def _part(what: str) -> Iterator[None]:
    """Turn whatever a damaged part of a file raises into one clear error."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise PdgmValueError(f"line {error.lineno}: broken JSON ({error.msg}).") from None
    except RecursionError:
        raise LimitError("its brackets are nested too deeply to be a network.") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        if isinstance(error, LimitError) or " is damaged: " in str(error):
            raise
        cause = f"{error} is missing" if type(error) is KeyError else str(error).rstrip(".")
        raise PdgmValueError(f"{what} is damaged: {cause}.") from None


def _check_cases(locals: Mapping[Any, Local]) -> None:
    """Refuse a short file whose `default` regressions stand for very many combinations."""
    sizes = {name: len(getattr(local, "levels", ())) for name, local in locals.items()}
    cells = sum(
        math.prod(sizes.get(parent, 1) for parent in local.by) * (len(local.parents) + 2)
        for local in locals.values()
        if isinstance(local, ConditionalGaussian)
    )
    if cells > MAX_TOTAL_CELLS:
        raise LimitError(f"the regressions have {cells:,} cells; the limit is {MAX_TOTAL_CELLS:,}.")


def _variable(name: Any, plain: Mapping[str, Any], local: Local) -> Variable:
    read = plain["read"]
    fields = {field: kind(read[field]) for field, kind in READ.items()}
    if fields["period"]:
        to_offset(fields["period"], is_period=True)
    own: Any = {"zone": plain.get("zone"), "unknown": tuple(map(float, read["unknown"]))}
    return Variable(name, Kind(read["kind"]), getattr(local, "levels", ()), **fields, **own)


def _plain(local: Local) -> dict[str, Any]:
    if isinstance(local, General):
        return {
            "kind": next(name for name, kind in KINDS.items() if isinstance(local, kind)),
            "levels": list(map(encode, local.levels)),
            "parents": _pairs(local.family, lambda levels: list(map(encode, levels))),
            **local.to_plain(),
        }
    if isinstance(local, Fixed):
        return {"kind": "fixed", "value": local.value, "log": local.log}
    if isinstance(local, Table):
        return {
            "kind": "table",
            "levels": list(map(encode, local.levels)),
            "ordered": bool(local.ordered),
            "parents": list(map(encode, local.parents)),
            "probabilities": local.probabilities.tolist(),
        }
    if isinstance(local, Logit):
        terms = local.coefficients
        return {
            "kind": "logit",
            "levels": list(map(encode, local.levels)),
            "ordered": bool(local.ordered),
            "intercept": local.intercept,
            "coefficients": _pairs(
                terms, lambda b: {"levels": _pairs(b)} if isinstance(b, Mapping) else b
            ),
        }
    if isinstance(local, ConditionalGaussian):
        return {
            "kind": "conditional",
            "by": list(map(encode, local.by)),
            "cases": [[list(map(encode, key)), _plain(case)] for key, case in local.cases.items()],
            "default": None if local.default is None else _plain(local.default),
        }
    sd: Any = local.sd
    if isinstance(sd, Spread):
        sd = {"parents": list(map(encode, sd.parents)), **sd.to_plain()}
    elif callable(sd):
        raise PdgmValueError(
            "Its sd is a function, and a file holds no code. Use a number, or fit with variance=."
        )
    return {
        "kind": "lognormal" if isinstance(local, LogNormal) else "gaussian",
        "intercept": local.intercept,
        "coefficients": _pairs(local.coefficients),
        "sd": sd,
    }


def _local(plain: Mapping[str, Any]) -> Local:
    kind, ordered = plain["kind"], bool(plain.get("ordered"))
    if kind in KINDS:
        family = _mapping(plain["parents"], _labels)
        return KINDS[kind].from_plain(plain, family, _labels(plain["levels"]))
    if kind == "table":
        levels, parents = _labels(plain["levels"]), [*_labels(plain["parents"])]
        return Table(levels, _list(plain["probabilities"]), parents, ordered=ordered)
    if kind == "fixed":
        return Fixed(plain["value"], plain["log"])
    if kind == "logit":
        terms = _mapping(
            plain["coefficients"], lambda b: _mapping(b["levels"]) if isinstance(b, dict) else b
        )
        return Logit(_labels(plain["levels"]), plain["intercept"], terms, ordered=ordered)
    if kind == "conditional":
        cases = {_labels(key): _regression(case) for key, case in plain["cases"]}
        default = None if plain["default"] is None else _regression(plain["default"])
        return ConditionalGaussian([*_labels(plain["by"])], cases, default)
    return _regression(plain)


def _regression(plain: Mapping[str, Any]) -> Gaussian:
    if (kind := {"gaussian": Gaussian, "lognormal": LogNormal}.get(plain["kind"])) is None:
        raise ValueError(f"{plain['kind']!r} is no kind of node")
    coefficients = _mapping(plain["coefficients"])
    if isinstance(sd := plain["sd"], dict):
        sd = Spread.from_plain(sd, _labels(sd["parents"]))
        if not set(sd.parents) <= set(coefficients):
            raise ValueError("its sd depends on a node that is not a parent")
    return kind(plain["intercept"], coefficients, sd=sd)


def _plain_fit(fit: Fit) -> dict[str, Any]:
    pdag = fit.pdag and {
        "directed": _edges(fit.pdag.directed_edges),
        "undirected": _edges(fit.pdag.undirected_edges),
        "firm": _edges(fit.pdag.firm_edges),
        "tiers": _pairs(fit.pdag.evidence.tiers if fit.pdag.evidence else {}),
    }
    return {"names": list(map(encode, fit.nodes)), "pdag": pdag, **fit.to_plain()}


def _fit(plain: Mapping[str, Any], locals: Mapping[Any, Local]) -> Fit:
    names, pdag = _labels(plain["names"]), plain["pdag"]
    if pdag is not None:
        directed, undirected = (
            list(map(_labels, pdag[kind])) for kind in ("directed", "undirected")
        )
        firm = tuple(map(_labels, pdag.get("firm", pdag["directed"])))
        tiers = _mapping(pdag.get("tiers", []), int)
        found = Evidence("file", "Read from a file", int(plain["n"]), firm=firm, tiers=tiers)
        plainly = not tiers and len(firm) == len(directed)
        pdag = PDAG(directed, undirected, locals, evidence=None if plainly else found)
    if set(names) != set(locals) or (pdag and len(pdag.nodes) > len(locals)):
        raise ValueError("its nodes are not the network's")
    fit = Fit.from_plain(plain, names, pdag)
    k = len(linear.owners([len(getattr(local, "levels", ())) for local in locals.values()]))
    if fit.covariance and [part.shape for part in fit.covariance] != [(k, k), (len(locals),)]:
        raise ValueError("its covariance does not match the nodes")
    return fit


def _edges(edges: Any) -> list:
    return [list(map(encode, edge)) for edge in edges]


def _pairs(mapping: Mapping, convert: Callable = lambda value: value) -> list:
    return [[encode(label), convert(value)] for label, value in mapping.items()]


def _mapping(pairs: Any, convert: Callable = lambda value: value) -> dict:
    return {decode(label): convert(value) for label, value in _list(pairs)}


def _labels(plain: Any) -> tuple:
    return tuple(map(decode, _list(plain)))


def _list(plain: Any) -> list:
    if not isinstance(plain, list):
        raise TypeError(f"a list is needed in place of {str(plain)[:40]!r}")
    return plain
