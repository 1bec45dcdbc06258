"""Read a string, as `DataFrame.query` spells it, into a tree of comparisons. Nothing is run."""

import ast
import math
import re
import unicodedata
from collections.abc import Collection, Hashable
from typing import Any, NamedTuple

from pdgm.errors import LimitError, PdgmValueError

MAX_LENGTH = 100_000
MAX_DEPTH = 50

_TOKENS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`((?:``|[^`])*)`|([&|@])""")
_SIGNS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SIGNS |= {ast.In: "==", ast.NotIn: "!="}
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Comparison(NamedTuple):
    """A column, one of == != < <= > >=, and a value, or a list of values for == and !=."""

    label: Hashable
    sign: str
    value: Any


class Logic(NamedTuple):
    """One of "and", "or" and "not", and its parts."""

    word: str
    parts: list


def parse(text: str, labels: Collection[Hashable]) -> Comparison | Logic:
    """Read an expression about the columns `labels`.

    >>> parse("not `net pay` > 5", ["net pay"])
    Logic(word='not', parts=[Comparison(label='net pay', sign='>', value=5)])
    """
    if len(text) > MAX_LENGTH:
        raise LimitError(f"An event may have {MAX_LENGTH:,} characters. Pass a dictionary instead.")
    return _Parser(text, labels).tree()


class _Parser:
    def __init__(self, text: str, labels: Collection[Hashable]) -> None:
        self.text, self.labels = text, labels
        self.quoted: dict[str, str] = {}  # the stand-in for each name in backticks

    def tree(self) -> Comparison | Logic:
        source = _TOKENS.sub(self.replace, self.text)
        try:
            body = ast.parse(" ".join(source.splitlines()).strip(), mode="eval").body
        except (SyntaxError, ValueError):
            raise self.error("Write == for equality, and put `backticks` round odd names") from None
        except (RecursionError, MemoryError):
            raise self.too_deep() from None
        return self.statement(body, 0)

    def replace(self, match: re.Match) -> str:
        literal, name, symbol = match.groups()
        if symbol == "@":
            raise self.error("Variables are not looked up: use an f-string or a dictionary")
        if name is not None:
            self.quoted[key := f"_backticks_{len(self.quoted)}"] = name.replace("``", "`")
            return f" {key} "
        return literal or (" and " if symbol == "&" else " or ")

    def statement(self, node: ast.expr, depth: int) -> Comparison | Logic:
        if depth > MAX_DEPTH:
            raise self.too_deep()
        match node:
            case ast.Compare(left, signs, others) if all(type(s) in _SIGNS for s in signs):
                pairs = zip([left, *others], signs, others)
                parts = [self.comparison(a, _SIGNS[type(sign)], b) for a, sign, b in pairs]
                return parts[0] if len(parts) == 1 else Logic("and", parts)
            case ast.BoolOp(word, values):
                name = "and" if isinstance(word, ast.And) else "or"
                return Logic(name, [self.statement(value, depth + 1) for value in values])
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return Logic("not", [self.statement(operand, depth + 1)])
            case ast.Name(name):
                return Comparison(self.label(name), "==", True)
            case ast.Call(ast.Attribute(column, "isin"), [values], []):
                return self.comparison(column, "==", values)
            case ast.Call(ast.Attribute(column, "between"), [low, high], []):
                ends = [self.comparison(column, ">=", low), self.comparison(column, "<=", high)]
                return Logic("and", ends)
        raise self.error("Compare columns with values, and join the comparisons by and, or, not")

    def comparison(self, left: ast.expr, sign: str, right: ast.expr) -> Comparison:
        if ast.Attribute in (type(left), type(right)):
            raise self.error("Put `backticks` round a name with a full stop, and text in quotes")
        if not self.is_column(left):
            left, sign, right = right, _MIRROR.get(sign, sign), left
        if not (isinstance(left, ast.Name) and self.is_column(left)) or self.is_column(right):
            raise self.error("Compare one column with one value, and put text in quotes")
        return Comparison(self.label(left.id), sign, self.value(right))

    def is_column(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and (node.id != "inf" or "inf" in self.labels)

    def value(self, node: ast.expr, inner: bool = False) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name("inf"):
                return math.inf
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant() | ast.Name() as size):
                if isinstance(number := self.value(size), int | float):
                    return -number if isinstance(sign, ast.USub) else number
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) if not inner:
                return [self.value(item, inner=True) for item in items]
        raise self.error("A value must be a plain number, text in quotes, or a list of those")

    def label(self, name: str) -> Hashable:
        """Find the column that a name spells. Python has folded characters such as µ."""
        name = self.quoted.get(name, name)
        if name in self.labels:
            return name
        spelled = (
            x for x in self.labels if name in (str(x), unicodedata.normalize("NFKC", str(x)))
        )
        return next(spelled, name)

    def error(self, remedy: str) -> PdgmValueError:
        shown = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        return PdgmValueError(f"Cannot read the event {shown!r}. {remedy}.")

    def too_deep(self) -> LimitError:
        return LimitError(f"An event may be nested {MAX_DEPTH} deep. Write it more simply.")
