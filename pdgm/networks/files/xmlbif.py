"""XMLBIF 0.3, the XML form of the Bayesian Interchange Format."""

import math
import re
from collections import defaultdict
from html import escape
from typing import Any
from xml.parsers import expat

import numpy as np

from pdgm.errors import LimitError, PdgmError, PdgmValueError
from pdgm.networks.files.exchange import Declared, as_text
from pdgm.networks.local import Table

MAX_DEPTH = 32  # of elements; the format needs four

_UNWRITABLE = r"\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff"
_HOLDS = re.compile(rf"(?!\s)[^{_UNWRITABLE}]+(?<!\s)")

Fields = dict[str, list[tuple[str, int]]]


def read(content: bytes) -> dict[str, Table]:
    """Parse an XMLBIF file."""
    declared = Declared(lambda line: max(line, 1))
    elements = _elements(content, declared)

    def texts(fields: Fields, tag: str) -> list[str]:
        return [text for text, _ in fields[tag]]

    def only(fields: Fields, tag: str, line: int) -> tuple[str, int]:
        if len(fields[tag]) != 1:
            raise declared.error(line, f"one <{tag}> is needed here, not {len(fields[tag])}.")
        return fields[tag][0]

    for _, line in elements["NETWORK"][1:]:
        raise declared.error(line, "this is a second <NETWORK>. Give each a file of its own.")
    for fields, line in elements["VARIABLE"]:
        declared.variable(only(fields, "NAME", line)[0], texts(fields, "OUTCOME"), line)
    for fields, line in elements["DEFINITION"] + elements["PROBABILITY"]:
        child, parents = only(fields, "FOR", line)[0], texts(fields, "GIVEN")
        shape = declared.shape(child, parents, line)
        text, line = only(fields, "TABLE", line)
        numbers = declared.numbers(text, math.prod(shape), line)
        declared.table(child, parents, np.reshape(numbers, shape), line)
    return declared.checked()


def _elements(content: bytes, declared: Declared) -> dict[str, list[tuple[Fields, int]]]:
    """Gather the elements of <NETWORK> by tag, each as its children's texts, with their lines."""
    parser = expat.ParserCreate()
    elements: dict[str, list[tuple[Fields, int]]] = defaultdict(list)
    stack: list[tuple[list[str], Fields, int, str]] = [([], defaultdict(list), 0, "")]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            raise LimitError(f"elements are nested more than {MAX_DEPTH} deep.")
        kinds = {value.lower() for key, value in attributes.items() if key.upper() == "TYPE"}
        if stack[-1][3] in ("NAME", "OUTCOME", "FOR", "GIVEN", "TABLE"):
            raise PdgmValueError(f"<{stack[-1][3]}> may hold only text, not <{tag}>.")
        if tag.upper() == "VARIABLE" and kinds & {"decision", "utility"}:
            raise PdgmValueError("this is an influence diagram; only chance nodes can be read.")
        stack.append(([], defaultdict(list), parser.CurrentLineNumber, tag.upper()))

    def end(tag: str) -> None:
        pieces, fields, line, _ = stack.pop()
        if fields:
            elements[tag.upper()].append((fields, line))
        stack[-1][1][tag.upper()].append(("".join(pieces).strip(), line))

    def refuse_entity(*declaration: object) -> None:
        raise PdgmValueError("entities may not be declared. Write their text out.")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda text: stack[-1][0].append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except PdgmError as error:
        raise declared.error(parser.CurrentLineNumber, error) from None
    except expat.ExpatError as error:
        raise declared.error(
            error.lineno, f"broken XML ({expat.ErrorString(error.code)})."
        ) from None
    except (LookupError, ValueError) as error:
        raise declared.error(1, f"{error}. Save the file as UTF-8.") from None
    return elements


def write(network: Any, rename: bool) -> str:
    """Write a network of tables as XMLBIF, with every digit of its probabilities."""
    tables = as_text(network, "XMLBIF", _HOLDS, _respell if rename else None)

    def field(tag: str, text: object) -> str:
        return f"  <{tag}>{escape(str(text), quote=False)}</{tag}>"

    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines.append("<NAME>unknown</NAME>")
    for name, table in tables.items():
        outcomes = [field("OUTCOME", level) for level in table.levels]
        lines += ['<VARIABLE TYPE="nature">', field("NAME", name), *outcomes, "</VARIABLE>"]
    for name, table in tables.items():
        given = [field("GIVEN", parent) for parent in table.parents]
        numbers = field("TABLE", " ".join(map(repr, table.probabilities.ravel().tolist())))
        lines += ["<DEFINITION>", field("FOR", name), *given, numbers, "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def _respell(text: str, is_level: bool) -> str:
    return re.sub(f"[{_UNWRITABLE}]", " ", text).strip() or "blank"
