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
from pdgm.networks.local import Table

# Every repeat is possessive, so that no input can make a match go back over the text.
_QUOTED = r'"[^"\n]*+"'
_REMARK = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
# A property runs to its semicolon, whatever it holds. Unlike a level, it starts a statement.
_PROPERTY = rf"(?P<before>[{{;])(?:\s|{_REMARK})*+property\b(?:{_QUOTED}|[^;])*+(?=;)"
_SKIPPED = re.compile(
    rf"(?P<kept>{_QUOTED}|\]\s*+\{{)|{_PROPERTY}|{_REMARK}",
    re.DOTALL,
)
_TEXT = rf'(?:{_QUOTED}|[^{{}}";]++)*+'
_BETWEEN = re.compile(rf'(?:{_QUOTED}|[^{{}}"]++|")*+')
_OPENING = re.compile(rf"{_QUOTED}|(^[^\S\n]*+)?\b(network|variable|probability)\b", re.MULTILINE)
_STATEMENT = re.compile(rf"({_TEXT}(?:\{{{_TEXT}\}}\s*+)?);\s*+")
_TYPE = re.compile(r"type\s++discrete\s*+\[\s*+([0-9]{1,18})\s*+\]\s*+\{(.*)\}", re.DOTALL)
_SPACE, _BRACKET = re.compile(r"\s*+"), re.compile(r"\s*+\(")

_HOLDS = re.compile(r"(?!.*//)[\w.+<>=/%?-]+")
_KEYWORD = "network|variable|probability|property|type|discrete|default|table"
_PORTABLE = re.compile(rf"(?!(?:{_KEYWORD})$)(?:[A-Z_a-z]|\d+[A-DF-Z_a-df-z])[\w.%?-]*", re.ASCII)

Statements = list[tuple[str, int]]


def read(content: bytes) -> dict[str, Table]:
    """Parse a BIF file."""
    text = content.decode("utf-8-sig")
    if "/" in text or "property" in text:
        text = _SKIPPED.sub(_blank, text)
    declared = Declared(lambda place: text.count("\n", 0, place) + 1)
    blocks = list(_blocks(text, declared))
    for keyword, reader in [("variable", _variable), ("probability", _probability)]:
        for kind, header, statements, place in blocks:
            if kind == keyword:
                reader(declared, header, statements, place)
    return declared.checked()


def _blocks(text: str, declared: Declared) -> Iterator[tuple[str, str, Statements, int]]:
    """Yield each block's keyword, header, statements other than properties, and place."""

    def after_space(place: int) -> int:
        return _SPACE.match(text, place).end()  # type: ignore[union-attr]

    def expected(place: int, what: str) -> NoReturn:
        seen = text[place : place + 40].partition("\n")[0]
        raise declared.error(place, f"expected {what}, not {repr(seen) if seen else 'the end'}.")

    place = 0
    while (brace := _BETWEEN.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        if text[brace] == "}" or not (opening := _opening(text, place, brace)):
            line = max(place, text.rfind("\n", 0, brace))
            expected(after_space(line), "a network, variable or probability block")
        statements, place = [], after_space(brace + 1)
        while not text.startswith("}", place):
            statement = _STATEMENT.match(text, place) or expected(
                place, "'}' or a statement that ends in ';'"
            )
            if words := statement[1].strip():
                statements.append((words, place))
            place = statement.end()
        yield opening[2], text[opening.end() : brace].strip(), statements, opening.start(2)
        place += 1


def _opening(text: str, start: int, brace: int) -> re.Match | None:
    """Find the keyword of the block that opens at `brace`. Any text before it is a remark.

    Both a remark and a name may hold a keyword, so one that starts a line is preferred.
    """
    found = [word for word in _OPENING.finditer(text, start, brace) if word[2]]
    if len(found) > 1:
        closed = text[start:brace].rstrip().endswith(")")
        tables = [w for w in found if w[2] == "probability" and _BRACKET.match(text, w.end())]
        named = [w for w in found if _SPACE.match(text, w.end()).end() < brace]  # type: ignore[union-attr]
        found = (tables if closed else []) or named
        found = [word for word in found if word[1] is not None] or found
    return found[-1] if found else None


def _blank(found: re.Match) -> str:
    """Drop a comment or a property, but keep its lines, so that errors can count them."""
    return found["kept"] or (found["before"] or " ") + "\n" * found[0].count("\n")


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


def write(network: Any, rename: bool) -> str:
    """Write a network of tables as BIF, with every digit of its probabilities."""
    tables = as_text(network, "BIF", _HOLDS, _respell if rename else None)
    labels = [(name, False) for name in tables]
    labels += [(str(level), True) for table in tables.values() for level in table.levels]
    if odd := {text: None for text, is_level in labels if not _portable(text, is_level)}:
        warn(
            f"Some programs, such as bnlearn or pyAgrum, cannot read {listing(odd)} in BIF. "
            "Pass rename=True, or save as .xmlbif."
        )
    tables = _with_two_levels(tables, rename)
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


def _with_two_levels(tables: dict[str, Table], allowed: bool) -> dict[str, Table]:
    """Give each node of one level a second one, of probability 0, without which peers refuse it."""
    constant = [name for name, table in tables.items() if len(table.levels) == 1]
    if constant and not allowed:
        warn(
            f"bnlearn and pyAgrum cannot read a node of one level, such as {listing(constant)}. "
            "Pass rename=True to add a second level, of probability 0."
        )
    if not (constant and allowed):
        return tables
    padded = {}
    for name, table in tables.items():
        levels, shares = table.levels, table.probabilities
        for axis in np.flatnonzero(np.array(shares.shape[:-1]) == 1):
            shares = shares.repeat(2, int(axis))
        if len(levels) == 1:
            levels = (levels[0], f"not_{levels[0]}")
            shares = np.concatenate([shares, 0 * shares], axis=-1)
        padded[name] = Table(levels, shares, table.parents)
    return padded


def _portable(text: str, is_level: bool) -> bool:
    if is_level:
        return bool(_PORTABLE.fullmatch(text) or re.fullmatch("-?[0-9]+", text))
    return bool(_PORTABLE.fullmatch(text) and re.fullmatch(r"\w+", text))


def _respell(text: str, is_level: bool) -> str:
    """Turn "São Paulo" into "Sao_Paulo", and "<5" into "lt_5"."""
    if _portable(text, is_level):
        return text
    for sign, word in [("<=", "le_"), (">=", "ge_"), ("<", "lt_"), (">", "gt_"), ("+", "_plus")]:
        text = text.replace(sign, word)
    text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    text = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in text)
    text = text.replace("-", "minus_", text.startswith("-"))
    text = re.sub(r"[^\w.]+" if is_level else r"\W+", "_", text).strip("_")
    return text if text[:1].isalpha() and _portable(text, is_level) else f"x{text}"
