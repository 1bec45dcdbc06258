"""DOT to SVG, PNG and PDF, with the Graphviz that pygraphviz's wheels hold."""

import base64
import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from pdgm.errors import PdgmValueError

FORMATS = {".svg": "svg", ".png": "png", ".pdf": "pdf", ".dot": "dot", ".gv": "dot"}

PathLike = str | os.PathLike[str]

_GRAPHVIZ = threading.Lock()  # its parser, layouts and fonts are global


class Picture:
    """A drawn graph. It shows itself in a notebook, and `source` is its DOT text.

    >>> from pdgm.graphs import DAG
    >>> DAG("a -> b").draw().svg()[:4]
    '<svg'
    """

    def __init__(self, source: str, title: str = "A graph") -> None:
        self.source, self.title = source, title

    def render(self, form: str) -> bytes:
        """Give the bytes of an "svg", "png", "pdf" or "dot" file."""
        if form == "dot":
            return self.source.encode()
        with _GRAPHVIZ:
            graph = _pygraphviz().AGraph(string=self.source)
            try:
                if form == "png":
                    graph.graph_attr.update(dpi="216", size="28,28")
                return graph.draw(format=form, prog=graph.graph_attr.get("layout") or "dot")
            finally:
                graph.close()

    def svg(self) -> str:
        """Give the picture as one SVG element."""
        text = self.render("svg").decode()
        return text[text.index("<svg") :]

    def save(self, path: PathLike | None) -> "Picture":
        """Write the picture in the format that the name ends in, unless `path` is None."""
        if path is not None:
            path = Path(path).expanduser()
            if (form := FORMATS.get(path.suffix.lower())) is None:
                raise PdgmValueError(
                    f"The name {path.name!r} does not tell the format. "
                    "End it in .svg, .png, .pdf or .dot."
                )
            path.write_bytes(self.render(form))
        return self

    def _repr_html_(self) -> str:
        # As an image it survives the sanitisers of notebook viewers, and no page style leaks in.
        data = base64.b64encode(self.svg().encode()).decode()
        return (
            f'<img alt="{escape(self.title)}" src="data:image/svg+xml;base64,{data}" '
            'style="display:block;max-width:100%;margin:6px 0;border-radius:6px">'
        )

    def __repr__(self) -> str:
        return f"<Picture: {self.title}>"


def measure(source: str) -> tuple[np.ndarray, np.ndarray, complex]:
    """Lay out a graph of the nodes n0, n1, ...: give their centres, their sizes and its size.

    All are in points, as x + y·j.
    """
    head, *rows = (line.split() for line in Picture(source).render("plain").decode().split("\n"))
    nodes = sorted([int(r[1][1:]), *map(float, r[2:6])] for r in rows if r[:1] == ["node"])
    _, x, y, width, height = 72 * np.array(nodes).T
    return x + 1j * y, width + 1j * height, 72 * complex(float(head[2]), float(head[3]))


def read_dot(source: str) -> tuple[list[str], list[tuple[str, str, str]]]:
    """Give the nodes of a DOT text, and its edges as (tail, head, the edge's `dir`)."""
    with _GRAPHVIZ:
        try:
            with _quiet():
                graph = _pygraphviz().AGraph(string=source)
        except ValueError:
            raise PdgmValueError(
                "The graph cannot be read: Graphviz finds an error in its DOT. For dagitty's "
                "language, begin with 'dag {'."
            ) from None
        try:
            usual = "forward" if graph.is_directed() else "none"
            edges = [(str(e[0]), str(e[1]), e.attr.get("dir") or usual) for e in graph.edges()]
            nodes = list(map(str, graph.nodes()))
        except TypeError:
            raise PdgmValueError(
                "The graph cannot be read: Graphviz keeps no name that is empty or starts with %."
            ) from None
        finally:
            graph.close()
    return nodes, edges


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep what Graphviz's C code prints out of sight."""
    with open(os.devnull, "w") as void:
        stderr = os.dup(2)
        os.dup2(void.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@functools.cache
def _pygraphviz() -> Any:
    """Load the fonts once, quietly: the wheel's old fontconfig complains of newer settings."""
    import pygraphviz

    with _quiet():
        pygraphviz.AGraph(string="graph { a }").draw(format="plain", prog="dot")
    return pygraphviz
