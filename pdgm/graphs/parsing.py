"""Graphs written as text: model strings, arrows, dagitty's language and DOT."""

import re
from collections.abc import Iterator
from itertools import product

from pdgm.display.picture import read_dot
from pdgm.errors import PdgmValueError
from pdgm.graphs.parts import Parts

MAX_DEPTH = 50  # of groups in braces, each of which takes a call

_QUOTED = r'"(?:[^"\\]|\\[\s\S])*+"'
_FAMILY = re.compile(r"\s*\[([^][|:]+)(?:\|([^][|]+))?\]\s*")
_KIND = rf"(?:strict\s+)?(?P<kind>dag|pdag|mag|pag|digraph|graph)(?:\s+[\w.]+|\s*{_QUOTED})?\s*\{{"
_COMMENT = r"//[^\n]*+|/\*[\s\S]*?\*/|^#[^\n]*+"
_HEADER = re.compile(rf"(?:\s|{_COMMENT})*+{_KIND}", re.IGNORECASE | re.MULTILINE)
_IN_CODE = re.compile(rf"""(?:[(=]|<-)\s*(['"])(?P<text>\s*{_KIND}(?:(?!\1)[^\\]|\\[\s\S])*+)\1""")
_TOKENS = rf"""(?P<quoted>{_QUOTED}|`[^`]*`)
    | (?P<link>CIRCLES <-@|@->|@-@|@--|--@|<->|->|<-|--|(?<=\s)-(?=\s))
    | (?P<mark>[][{{}};,=\n])
    | (?P<word>(?:(?!<-|->|--)[^][\s{{}};,="`<>@])+)
    | (?P<space>[^\S\n]+)
    | (?P<stray>.)"""
_PLAIN = re.compile(_TOKENS.replace("CIRCLES", ""), re.VERBOSE)
_CIRCLED = re.compile(_TOKENS.replace("CIRCLES", r"(?<=\s)(?:o->|<-o|o-o)(?=\s)|"), re.VERBOSE)
_ROLES = {"latent": "latent", "l": "latent", "unobserved": "latent", "u": "latent"}
_ROLES |= {"selected": "selected", "s": "selected", "adjusted": "adjusted", "a": "adjusted"}
_DIRECTIONS = {"forward": "->", "back": "<-", "both": "<->", "none": "--"}

Token = tuple[str, str]  # "name", "link" or the mark itself; and the text


def parse(text: str, ancestral: bool = False) -> Parts:
    """Read "[a][b|a]", "a -> b; b -- c", "dag { a -> b }" or "digraph { a -> b }".

    With `ancestral` the text is a PAG's, and may hold `o->` and `o-o`.

    >>> parse("net pay, age -> tax <- rate").directed
    [('net pay', 'tax'), ('age', 'tax'), ('rate', 'tax')]
    """
    if text.lstrip().startswith("["):
        return _model_string(text)
    if not _HEADER.match(text) and (found := list(_IN_CODE.finditer(text))):
        if len(found) > 1:
            raise _unreadable(f"the code holds {len(found)} graphs")
        text = re.sub(rf"\\([\\{found[0][1]}])", r"\1", found[0]["text"])
    header = _HEADER.match(text)
    kind = header["kind"].lower() if header else ""
    if kind in ("digraph", "graph"):
        return _dot(text)
    body = text[header.end() - 1 :] if header else text
    tokens = list(_tokens(body, _CIRCLED if ancestral else _PLAIN))
    circles = any(what == "link" and "@" in sign for what, sign in tokens)
    if circles and kind in ("dag", "pdag", "mag"):
        raise _unreadable("only a pag has edges with a circle, '@'")
    parts = _Statements(tokens, ancestral or circles or kind in ("mag", "pag")).read(bool(header))
    unquoted = re.sub(f"{_QUOTED}|`[^`]*`", "", body)
    if sign := re.search("[~→←]" if parts.edges or header else "[~→←-]", unquoted):
        raise _unreadable(f"{sign[0]!r} makes no edge as it stands; use -> or --")
    return parts


def _dot(text: str) -> Parts:
    """Have Graphviz read DOT. An edge's `dir` counts; how things look does not."""
    bare = re.sub(f"{_QUOTED}|{_COMMENT}", " ", text, flags=re.MULTILINE).rstrip()
    depth = 0
    for brace in re.finditer("[{}]", bare):  # Graphviz would stop after the first graph
        depth += 1 if brace[0] == "{" else -1
        if not depth and brace.end() < len(bare):
            raise _unreadable(f"{bare[brace.end() :].strip()[:40]!r} follows the closing brace")
    nodes, edges = read_dot(text)
    parts = Parts(list(nodes))
    for a, b, direction in edges:
        if direction not in _DIRECTIONS:
            raise _unreadable(f"the edge from {a!r} to {b!r} has dir={direction!r}")
        parts.link(a, _DIRECTIONS[direction], b)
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


def _tokens(text: str, pattern: re.Pattern) -> Iterator[Token]:
    """Split the text. Outside brackets a line is a statement, and a name may hold spaces."""
    depth, name = 0, ""
    for match in pattern.finditer(text + "\n"):
        kind, token = match.lastgroup, match.group()
        if not depth and kind in ("word", "space"):
            name += token
            continue
        if name.strip():
            yield "name", name.strip()
        name = ""
        if kind == "stray" or (kind == "word" and re.search(r"^#|//|/\*", token)):
            raise _unreadable(f"{token!r} is out of place in {text[match.start() :][:40]!r}")
        if kind == "quoted" and token[0] == "`":
            yield "name", token[1:-1]
        elif kind == "quoted":
            yield "name", re.sub(r'\\(?:(["\\])|\r?\n)', r"\1", token[1:-1])
        elif kind in ("word", "link"):
            yield "name" if kind == "word" else "link", token
        elif token == "\n":
            yield from [(";", ";")] * (not depth)
        elif kind == "mark":
            depth += (token in "{[") - (token in "}]")
            if depth > MAX_DEPTH:
                raise _unreadable(f"groups in braces may be nested {MAX_DEPTH} deep")
            yield token, token


class _Statements:
    """dagitty's grammar, with lists such as "a, b" beside its groups.

    statements: ( name "=" name | term ( link term )* attributes? | ";" )*
    term:       name ( "," name )* | "{" statements "}"
    attributes: ( "[" ( name ( "=" name )? ","? )* "]" )+
    """

    def __init__(self, tokens: list[Token], ancestral: bool) -> None:
        self.tokens, self.place = tokens, 0
        self.parts = Parts(ancestral=ancestral)
        self.dagitty = False

    def read(self, dagitty: bool) -> Parts:
        self.dagitty = dagitty
        if dagitty:
            self.term()
            while self.sees(";"):
                self.take(";")
        else:
            self.statements()
        self.take("end")
        return self.parts

    def sees(self, *kinds: str) -> bool:
        ahead = [kind for kind, _ in self.tokens[self.place : self.place + len(kinds)]]
        return (ahead or ["end"]) == list(kinds)

    def take(self, kind: str) -> str:
        if not self.sees(kind):
            if self.sees("end"):
                raise _unreadable("a brace or a bracket is not closed")
            found, token = self.tokens[self.place]
            if found == "link":
                raise _unreadable(f"{token!r} needs a node, or a group of nodes, on each side")
            raise _unreadable(f"{token!r} is out of place")
        self.place += 1
        return "" if kind == "end" else self.tokens[self.place - 1][1]

    def statements(self) -> list[str]:
        """Read up to a closing brace or the end, and give the nodes that were named."""
        named: list[str] = []
        while not (self.sees("}") or self.sees("end")):
            if self.sees(";") or self.sees(","):
                self.place += 1
            elif self.dagitty and self.sees("name", "=", "name"):  # such as the bounding box
                self.place += 3
            elif self.dagitty and self.sees("name", "[") and self.tokens[self.place][1] == "graph":
                self.place += 1
                self.attributes()
            else:
                named += self.chain()
        return list(dict.fromkeys(named))

    def chain(self) -> list[str]:
        tails, linked = self.term(), False
        named = list(tails)
        while self.sees("link"):
            link, linked = self.take("link"), True
            if any(map(self.sees, (";", "}", "end"))):
                raise _unreadable(f"nothing follows {named[-1] if named else '{}'!r} {link}")
            if link in ("@--", "--@") or (self.parts.ancestral and link in ("-", "--")):
                raise _unreadable(f"{link!r} in a PAG stands for selection, which is not modelled")
            heads = self.term(after_link=True)
            for a, b in product(tails, heads):
                self.parts.link(a, link.replace("@", "o"), b)
            tails = heads
            named += heads
        for key in self.attributes():
            if key in _ROLES and not linked:
                getattr(self.parts, _ROLES[key]).extend(named)
            elif not self.dagitty:
                raise _unreadable(
                    f"[{key}] is out of place; [latent], [selected] and [adjusted] follow a node "
                    "that stands alone"
                )
        return named

    def term(self, after_link: bool = False) -> list[str]:
        if self.sees("{"):
            self.take("{")
            names = self.statements()
            self.take("}")
            return names
        names = [self.take("name")]
        # In "a -> b, c -> d" the comma ends a statement.
        while self.sees(",", "name") and not (after_link and self.sees(",", "name", "link")):
            self.take(",")
            names.append(self.take("name"))
        self.parts.nodes += names
        return names

    def attributes(self) -> list[str]:
        keys = []
        while self.sees("["):
            self.take("[")
            while not self.sees("]"):
                keys.append(self.take("name"))
                if self.sees("="):
                    self.take("=")
                    self.take("name")
                if self.sees(",") or self.sees(";"):
                    self.place += 1
            self.take("]")
        return keys


def _unreadable(cause: str) -> PdgmValueError:
    return PdgmValueError(
        f"The graph cannot be read: {cause}. Write it as 'a -> b; b -> c' or '[a][b|a][c|b]', "
        "put double quotes around a name that holds punctuation, or pass a list of pairs."
    )
