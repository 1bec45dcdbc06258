"""Graphs written as text: model strings, arrows, and dagitty's exports."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from pdgm.errors import PdgmValueError
from pdgm.graphs.evidence import Pair

_FAMILY = re.compile(r"\s*\[([^][|:]+)(?:\|([^][|]+))?\]\s*")
_HEADER = re.compile(r"\b(?:p?dag|(?:di)?graph(?:\s+\w+)?)\s*\{")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(
    rf"""(?P<quoted>{_QUOTED}|`[^`]*`)
    | (?P<link><->|->|<-|--|(?<=\s)-(?=\s))
    | (?P<options>\[(?:{_QUOTED}|[^]"])*\])
    | (?P<mark>[{{}};,=\n])
    | (?P<word>(?:(?!<-|->|--)[^][\s{{}};,="`<>@])+)
    | (?P<space>[^\S\n]+)
    | (?P<stray>.)""",
    re.VERBOSE,
)


@dataclass
class Parts:
    """The nodes and edges of a graph as written, before any check."""

    nodes: list[Hashable] = field(default_factory=list)
    directed: list[Pair] = field(default_factory=list)
    undirected: list[Pair] = field(default_factory=list)
    latent: list[Hashable] = field(default_factory=list)

    def link(self, a: Hashable, link: str, b: Hashable) -> None:
        """Add one edge. `a <-> b` stands for a latent cause of both."""
        if link == "<->":
            cause = "U({}, {})".format(*sorted([str(a), str(b)]))
            self.latent.append(cause)
            self.directed += [(cause, a), (cause, b)]
        elif link in ("->", "<-"):
            self.directed.append((a, b) if link == "->" else (b, a))
        else:
            self.undirected.append((a, b))


def parse(text: str) -> Parts:
    """Read "[a][b|a]", "a -> b; b -- c" or "dag { a -> b }".

    >>> parse("net pay, age -> tax <- rate").directed
    [('net pay', 'tax'), ('age', 'tax'), ('rate', 'tax')]
    """
    if text.lstrip().startswith("["):
        return _model_string(text)
    header = _HEADER.search(text)
    parts = _statements(text[header.end() :] if header else text, enclosed=bool(header))
    unquoted = re.sub(f"{_QUOTED}|`[^`]*`", "", text)
    if sign := re.search(
        "[~→←]" if parts.directed or parts.undirected or header else "[~→←-]", unquoted
    ):
        raise _unreadable(f"{sign[0]!r} makes no edge as it stands; use -> or --")
    return parts


def _model_string(text: str) -> Parts:
    if stray := _FAMILY.sub("", text):
        raise _unreadable(f"{stray[:40]!r} is not of the form [node] or [node|parent:parent]")
    parts, seen = Parts(), set()
    for child, parents in _FAMILY.findall(text):
        names = [name.strip() for name in [child, *(parents.split(":") if parents else [])]]
        if not all(names):
            raise _unreadable(f"a name is missing in [{child}|{parents}]")
        if names[0] in seen:
            raise _unreadable(f"{names[0]!r} has two brackets")
        seen.add(names[0])
        parts.nodes.append(names[0])
        parts.directed += [(parent, names[0]) for parent in names[1:]]
    return parts


def _tokens(text: str, enclosed: bool) -> Iterator[tuple[str, str]]:
    """Yield (kind, text). Outside braces, words with only spaces between them are one name."""
    depth, name = int(enclosed), ""
    for match in _TOKEN.finditer(text + "\n"):
        kind, token = str(match.lastgroup), match.group()
        if not depth and kind in ("word", "space"):
            name += token
            continue
        if name.strip():
            yield "name", name.strip()
        name = ""
        depth += (token == "{") - (token == "}")
        if kind == "stray" or depth < 0:
            raise _unreadable(f"{token!r} is out of place in {text[match.start() :][:40]!r}")
        if depth > enclosed + 1:
            raise _unreadable("a group in braces cannot hold another")
        if enclosed and not depth:
            yield "mark", ";"
            return
        if kind == "quoted":
            yield (
                "name",
                token[1:-1] if token[0] == "`" else re.sub(r'\\(["\\])', r"\1", token[1:-1]),
            )
        elif kind != "space":
            yield "name" if kind == "word" else kind, token
    if depth:
        raise _unreadable("a brace is not closed")


def _statements(text: str, enclosed: bool) -> Parts:
    """Read chains of terms and links, where a term is a name, "a, b" or "{a b}"."""
    parts = Parts()
    tokens = [("mark", ";"), *_tokens(text, enclosed)]
    tails: list[str] = []
    term: list[str] = []
    link, grouped = "", False
    for i, (kind, token) in enumerate(tokens[1:], 1):
        before = tokens[i - 1]
        if (
            link
            and token == ","
            and not grouped
            and [k for k, _ in tokens[i + 1 : i + 3]] == ["name", "link"]
        ):
            tokens[i] = kind, token = "mark", ";"  # as in "a -> b, c -> d"
        if ("mark", "=") in tokens[i - 1 : i + 2] and enclosed:
            continue  # a setting of the whole graph, such as dagitty's bounding box
        if kind == "name" or token == "{":
            if not grouped and before != ("mark", ",") and term:
                tails, term, link = [], [], ""
            if kind == "name":
                term.append(token)
                parts.nodes.append(token)
                for tail in tails:
                    parts.link(tail, link, token)
            else:
                grouped = True
        elif kind == "link":
            if not term or grouped:
                raise _unreadable(f"{token!r} needs a node, or a group of nodes, on each side")
            tails, term, link = term, [], token
        elif kind == "options" and (enclosed or token == "[latent]"):
            if not link and re.search(r"[\[,\s](latent|unobserved|u)\s*[],]", token):
                parts.latent += term[-1:] if grouped else term
        elif token == "}":
            grouped = False
        elif token in (";", "\n") and not grouped:
            if link and not term:
                raise _unreadable(f"nothing follows {tails[-1]!r} {link}")
            tails, term, link = [], [], ""
        elif token not in (",", ";", "\n"):
            raise _unreadable(f"{token!r} is out of place")
    return parts


def _unreadable(cause: str) -> PdgmValueError:
    return PdgmValueError(
        f"The graph cannot be read: {cause}. Write it as 'a -> b; b -> c' or '[a][b|a][c|b]', "
        "put double quotes around a name that holds punctuation, or pass a list of pairs."
    )
