"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from pdgm.errors import listing, warn
from pdgm.networks.files.exchange import Declared, as_text
from pdgm.networks.network import Network

# Every repeat is possessive, so that no input can make a match go back over the text.
_QUOTED = r'"[^"\n]*+"'
_COMMENT = re.compile(rf"({_QUOTED})|//[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TEXT = rf'(?:{_QUOTED}|[^{{}}";]++)*+'
_BLOCK = re.compile(rf"(network|variable|probability)\b({_TEXT})\{{")
_STATEMENT = re.compile(rf"(property\b(?:{_QUOTED}|[^;])*+|{_TEXT}(?:\{{{_TEXT}\}}\s*+)?);\s*+")
_TYPE = re.compile(r"type\s++discrete\s*+\[\s*+([0-9]{1,18})\s*+\]\s*+\{(.*)\}", re.DOTALL)
_SPACE = re.compile(r"\s*+")

_HOLDS = re.compile(r"(?!.*//)[\w.+<>=/%?-]+")
_KEYWORD = "network|variable|probability|property|type|discrete|default|table"
_PORTABLE = re.compile(rf"(?!(?:{_KEYWORD})$)(?:[A-Z_a-z]|\d+[A-DF-Z_a-df-z])[\w.%?-]*", re.ASCII)

Statements = list[tuple[str, int]]


def read(content: bytes) -> Network:
    """Parse a BIF file."""
    text = content.decode("utf-8-sig")
    if "/" in text:
        text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    declared = Declared(lambda place: text.count("\n", 0, place) + 1)
    blocks = list(_blocks(text, declared))
    for keyword, reader in [("variable", _variable), ("probability", _probability)]:
        for kind, header, statements, place in blocks:
            if kind == keyword:
                reader(declared, header, statements, place)
    return declared.network()


def _blocks(text: str, declared: Declared) -> Iterator[tuple[str, str, Statements, int]]:
    """Yield each block's keyword, header, statements other than properties, and place."""

    def after_space(place: int) -> int:
        return _SPACE.match(text, place).end()  # type: ignore[union-attr]

    def expected(place: int, what: str) -> NoReturn:
        seen = text[place : place + 40].partition("\n")[0]
        raise declared.error(place, f"expected {what}, not {repr(seen) if seen else 'the end'}.")

    place = after_space(0)
    while place < len(text):
        block = _BLOCK.match(text, place) or expected(
            place, "a network, variable or probability block"
        )
        statements, place = [], after_space(block.end())
        while not text.startswith("}", place):
            statement = _STATEMENT.match(text, place) or expected(
                place, "'}' or a statement that ends in ';'"
            )
            if (words := statement[1]) and not words.startswith("property"):
                statements.append((words.strip(), place))
            place = statement.end()
        yield block[1], block[2].strip(), statements, block.start()
        place = after_space(place + 1)


def _names(text: str, count: int | None = None) -> list[str]:
    """Split at commas; without any, at spaces, unless one name is expected."""
    if '"' in text:
        return [name.strip('"') for name in re.findall(rf'{_QUOTED}|[^\s,"]+', text)]
    return list(map(str.strip, text.split("," if "," in text or count == 1 else None)))


def _variable(declared: Declared, header: str, statements: Statements, place: int) -> None:
    name = header.strip('"')
    if len(statements) != 1 or not (found := _TYPE.fullmatch(statements[0][0])):
        place = statements[-1][1] if statements else place
        raise declared.error(place, f"{name!r} needs one line 'type discrete [ 2 ] {{ a, b }};'.")
    levels = _names(found[2], size := int(found[1]))
    if len(levels) != size:
        cause = f"{name!r} declares {size:,} levels but lists {len(levels):,}."
        raise declared.error(statements[0][1], cause)
    declared.variable(name, levels, place)


def _probability(declared: Declared, header: str, statements: Statements, start: int) -> None:
    if not (header.startswith("(") and header.endswith(")") and header[1:-1].strip()):
        raise declared.error(start, "expected 'probability ( node | parent, parent ) {'.")
    inside = header[1:-1].strip()
    if '"' not in inside and inside in declared.levels:
        child, parents = inside, []
    else:
        child, *parents = _names(inside.replace("|", ",")) or [""]
    *sizes, size = shape = declared.shape(child, parents, start)
    codes = [{level: i for i, level in enumerate(declared.levels[p])} for p in parents]
    cases, default = math.prod(sizes), None
    rows: dict[int, Any] = {}  # by the number of the parents' combination, the last one fastest
    for statement, place in statements:
        if statement[0] == "(":
            key, _, numbers = statement[1:].rpartition(")")
            case = 0
            try:
                for level, code in zip(_names(key, len(codes)), codes, strict=True):
                    case = case * len(code) + code[level]
            except (KeyError, ValueError):
                cause = f"({key[:80]}) does not give one level for each of {listing(parents)}."
                raise declared.error(place, cause) from None
            if case in rows:
                raise declared.error(place, f"a row of {child!r} is given twice.")
            rows[case] = declared.numbers(numbers, size, place)
        elif statement.startswith("table") and not rows:  # the node's own level changes slowest
            flat = declared.numbers(statement[5:], cases * size, place)
            rows = {case: flat[case::cases] for case in range(cases)}
        elif statement.startswith("default") and default is None:
            default = declared.numbers(statement[7:], size, place)
        else:
            raise declared.error(place, "expected one 'table', or rows '(level, level) 0.4, 0.6'.")
    if len(rows) < cases and default is None:
        first = np.unravel_index(next(case for case in range(cases) if case not in rows), sizes)
        key = ", ".join(declared.levels[p][i] for p, i in zip(parents, first))
        raise declared.error(start, f"{child!r} lacks the probabilities for ({key}).")
    table = np.full((cases, size), default or 0.0)
    if rows:
        table[list(rows)] = list(rows.values())
    declared.table(child, parents, table.reshape(shape), start)


def write(network: Network, rename: bool) -> str:
    """Write a network of tables as BIF, with every digit of its probabilities."""
    tables = as_text(network, "BIF", _HOLDS, _respell if rename else None)
    labels = [(name, False) for name in tables]
    labels += [(str(level), True) for table in tables.values() for level in table.levels]
    if odd := {text: None for text, is_level in labels if not _portable(text, is_level)}:
        warn(
            f"Some programs, such as pyAgrum, cannot read {listing(odd)} in BIF. "
            "Save as .xmlbif for them, or pass rename=True."
        )
    lines = ["network unknown {", "}"]
    for name, table in tables.items():
        levels = ", ".join(map(str, table.levels))
        lines += [f"variable {name} {{", f"  type discrete [ {len(table.levels)} ] {{ {levels} }};"]
        lines.append("}")
    for name, table in tables.items():
        given = f" | {', '.join(table.parents)}" if table.parents else ""
        lines.append(f"probability ( {name}{given} ) {{")
        # The first parent changes fastest, as in the files of the Bayesian Network Repository.
        keys = itertools.product(*(tables[parent].levels for parent in table.parents[::-1]))
        rows = table.probabilities.T.reshape(len(table.levels), -1).T.tolist()
        for key, row in zip(keys, rows):
            lead = f"({', '.join(map(str, key[::-1]))})" if key else "table"
            lines.append(f"  {lead} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _portable(text: str, is_level: bool) -> bool:
    return bool(_PORTABLE.fullmatch(text) or (is_level and re.fullmatch("-?[0-9]+", text)))


def _respell(text: str, is_level: bool) -> str:
    """Turn "São Paulo" into "Sao_Paulo", and "<5" into "lt_5"."""
    if _portable(text, is_level):
        return text
    for sign, word in [("<=", "le_"), (">=", "ge_"), ("<", "lt_"), (">", "gt_"), ("+", "_plus")]:
        text = text.replace(sign, word)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in text)
    text = re.sub(r"[^\w.]+", "_", text.replace("-", "minus_", text.startswith("-"))).strip("_")
    return text if text[:1].isalpha() and _portable(text, is_level) else f"x{text}"
