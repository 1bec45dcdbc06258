"""A package imports only from its own row or below, without cycles."""

import ast
import inspect
from pathlib import Path

import networkx as nx

import pdgm

ROOT = Path(pdgm.__file__).parent
ROWS = [
    ["kernels", "display", "errors", "labels", "blas", "threads", "version"],
    ["stats"],
    ["reading", "sources", "events", "graphs"],
    ["independence", "networks", "undirected"],
    ["learning", "questions"],
    ["accessor", "dask", "datasets", "__main__", "__init__"],
]
ROW = {name: row for row, names in enumerate(ROWS) for name in names}


def imports():
    for path in ROOT.rglob("*.py"):
        package = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (f"{stem}{alias.name}".split(".") for alias in node.names):
                    if name[0] == "pdgm":
                        used = name[1] if len(name) > 1 and name[1] in ROW else "__init__"
                        yield from [(package, used)] * (used != package)


def test_imports_point_down_and_form_no_cycle():
    edges = set(imports())
    assert {(a, b) for a, b in edges if ROW[a] < ROW[b]} == set()
    assert list(nx.simple_cycles(nx.DiGraph(edges))) == []


def test_the_files_that_read_tables_form_no_cycle():
    graph = nx.DiGraph()
    for path in [*ROOT.glob("sources/*.py"), *ROOT.glob("reading/*.py")]:
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ImportFrom):
                used = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
                graph.add_edges_from(
                    (f"pdgm.{path.parent.name}.{path.stem}", name) for name in used
                )
    assert list(nx.simple_cycles(graph)) == []


def test_every_public_name_has_an_example():
    public = {name: getattr(pdgm, name) for name in pdgm.__all__ if name != "datasets"}
    for owner in (pdgm.Accessor, pdgm.Graph, pdgm.DAG, pdgm.PDAG, pdgm.Network):
        methods = inspect.getmembers(owner, inspect.isfunction)
        public |= {f.__qualname__: f for name, f in methods if not name.startswith("_")}
    assert [name for name, item in public.items() if ">>>" not in (item.__doc__ or "")] == []
