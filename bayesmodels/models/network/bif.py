"""Reading and writing BIF files."""

import itertools
import json
import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import lark
import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.errors import (
    BayesModelsError,
    DataError,
    FileError,
    LimitError,
    counted,
    listing,
    show,
    suggestion,
)
from bayesmodels.models.network.structure import Structure, Variables
from bayesmodels.storage.atomic import PathLike, replacing

MAX_BYTES = 200_000_000
SUM_TOLERANCE = 0.002  # files round their numbers, often to three digits
PLAIN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
CANONICAL = re.compile(r"property\s+\"?function\W+(\w+)")
OTHER_FORMATS = {
    name: re.compile(r"\ufeff?\s*+" + pattern, re.DOTALL)
    for name, pattern in {
        "XDSL (GeNIe)": r"(?=<).{0,2000}?<smile\b",
        "XMLBIF": r"(?=<).{0,2000}?(?:<|DOCTYPE\s+)BIF\b",
        "XML": r"<",
        "NET (Hugin)": r"(?:(?:%|//)[^\n]*+\s*+)*+(?:net\s*\{|(?:discrete\s+)?node\s|class\s)",
        "DSL (GeNIe)": r"net\s+\w+\s*\{",
        "UAI": r"(?:BAYES|MARKOV)\s",
    }.items()
}


class RowError(DataError):
    """A table's row is no distribution."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def checked_rows(table: Array, variables: Variables, node: int) -> Array:
    """A table whose rows are distributions. Sums that rounding has moved are put right."""
    rows = table.reshape(-1, table.shape[-1])
    totals = rows.sum(axis=1)
    for row in np.flatnonzero(~(abs(totals - 1) <= SUM_TOLERANCE) | (rows < 0).any(axis=1))[:1]:
        if np.isnan(totals[row]):
            fault = "is missing"
        elif (rows[row] < 0).any():
            fault = "has a negative number"
        else:
            fault = f"sums to {totals[row]:.6g}, not 1"
        raise RowError(f"{row_name(variables, node, int(row))} {fault}. Correct it.", int(row))
    return (rows / np.where(abs(totals - 1) > 1e-12, totals, 1)[:, None]).reshape(table.shape)


def row_name(variables: Variables, node: int, row: int) -> str:
    """What a message calls one row of a node's table."""
    structure = variables.structure
    codes = np.unravel_index(row, variables.shapes[node][:-1])
    pairs = zip(structure.parents[node], codes, strict=True)
    given = ", ".join(
        f"{structure.nodes[parent]}={variables.states[parent][code]}" for parent, code in pairs
    )
    return (
        f"The row ({given}) of {show(structure.nodes[node])}"
        if given
        else f"The table of {show(structure.nodes[node])}"
    )


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open("bif.lark", rel_to=__file__, parser="lalr")


class ProbabilityBlock(NamedTuple):
    """A node's ``probability`` block, before its rows are read."""

    line: int
    parents: list[str]
    entries: list[Any]


class Reader:
    """Turns the text of a BIF file into variables and tables. ``source`` names it in errors."""

    def __init__(self, source: str) -> None:
        self.source = source

    def refuse(self, line: int | None, message: str) -> NoReturn:
        raise FileError(f"{self.source}, line {line}: {message}")

    def text(self, token: lark.Token) -> str:
        if any("\udc80" <= character <= "\udcff" for character in token):
            self.refuse(
                token.line,
                f"{show(str(token))} is not in the encoding that was named. Try encoding='cp1252'.",
            )
        if token.type != "QUOTED":
            return str(token)
        try:
            return str(json.loads(token, strict=False))
        except ValueError:  # another program's backslash, which escapes nothing
            return token[1:-1]

    def names(self, tree: lark.Tree, count: int | None = None) -> list[str]:
        """The names in a list, which commas or spaces separate.

        Several words between two commas are one name, if only that gives ``count`` names.
        """
        tokens: list[Any] = tree.children
        words = [self.text(token) for token in tokens if token.type != "COMMA"]
        if count is None or len(words) == count:
            return words
        parts = itertools.groupby(tokens, lambda token: token.type == "COMMA")
        joined = [" ".join(map(self.text, part)) for comma, part in parts if not comma]
        if len(joined) != count:
            self.refuse(
                tokens[0].line, f"expected {counted(count, 'name')}, but found {listing(words)}."
            )
        return joined

    def numbers(self, token: lark.Token, count: int, what: str) -> list[float]:
        try:
            values = [float(each) for each in COMMENT.sub(" ", token).replace(",", " ").split()]
        except ValueError as error:
            self.refuse(token.line, f"{error}.")
        if len(values) != count:
            self.refuse(token.line, f"{what} needs {count:,} numbers, but has {len(values):,}.")
        return values

    def read(self, text: str) -> tuple[Variables, list[Array]]:
        try:
            blocks: list[Any] = _parser().parse(text).children
        except lark.UnexpectedInput as error:
            found = getattr(error, "token", None) or getattr(error, "char", "")
            self.refuse(
                max(error.line, 1),
                f"unexpected {show(str(found)) if found else 'end of the file'}. Check that "
                "this is BIF.",
            )
        states: dict[str, tuple[str, ...]] = {}
        lines: dict[str, int] = {}  # on which each variable is declared
        tables: dict[str, ProbabilityBlock] = {}
        for block in (each for each in blocks if each.data == "variable"):
            self._declare(block, states, lines)
        if not states:
            self.refuse(1, "there are no variables. Check that this is BIF.")
        for block in (each for each in blocks if each.data == "probability"):
            keyword, *heads = (
                each
                for each in block.children
                if getattr(each, "data", getattr(each, "type", "")) in ("PROBABILITY", "names")
            )
            family = [name for head in heads for name in self._family(head, states)]
            if not family or family[0] in tables or len(set(family)) < len(family):
                self.refuse(
                    keyword.line,
                    f"the table of {listing(family)} is given twice, or repeats a variable.",
                )
            for token in (
                each for each in block.children if getattr(each, "type", "") == "PROPERTY"
            ):
                if (function := CANONICAL.match(token)) and function[1].lower() != "table":
                    kind = function[1].lower().removeprefix("noisy")
                    self.refuse(
                        token.line,
                        f"{show(family[0])} is a noisy-{kind} node, which holds no full table. "
                        "Export the network with full tables.",
                    )
            tables[family[0]] = ProbabilityBlock(
                keyword.line, family[1:], block.children[1 + len(heads) :]
            )
        for name in (name for name in states if name not in tables):
            self.refuse(lines[name], f"{show(name)} has no probability block. Add one.")
        try:
            structure = Structure.of(
                [(parent, name) for name in states for parent in tables[name].parents], states
            )
            variables = Variables(structure, tuple(states.values()))
        except BayesModelsError as error:
            raise type(error)(
                f"{self.source}, from line {min(each.line for each in tables.values())}: {error}"
            ) from None
        return variables, [
            self._table(variables, node, tables[name]) for node, name in enumerate(states)
        ]

    def _declare(
        self, block: Any, states: dict[str, tuple[str, ...]], lines: dict[str, int]
    ) -> None:
        words = [each for each in block.children if getattr(each, "type", "") in ("WORD", "QUOTED")]
        name, line = " ".join(map(self.text, words)), words[0].line
        types: list[Any] = [each.children for each in block.children if isinstance(each, lark.Tree)]
        if name in states or len(types) != 1:
            self.refuse(line, f"{show(name)} must be declared once, with one list of states.")
        own = self.names(types[0][1], int(types[0][0]))
        if not own or len(set(own)) < len(own):
            self.refuse(line, f"{show(name)} needs distinct states, not {listing(own)}.")
        states[name], lines[name] = tuple(own), line

    def _family(self, head: Any, states: dict[str, Any]) -> list[str]:
        names = self.names(head)
        if not all(name in states for name in names):
            parts = [
                comma
                for comma, _ in itertools.groupby(
                    head.children, lambda token: token.type == "COMMA"
                )
            ]
            joined = self.names(head, parts.count(False))
            for name in (name for name in joined if name not in states):
                unknown = next((word for word in name.split() if word not in states), name)
                self.refuse(
                    head.children[0].line,
                    f"there is no variable {show(unknown)}. {suggestion(unknown, states)}",
                )
            return joined
        return names

    def _table(self, variables: Variables, node: int, block: ProbabilityBlock) -> Array:
        shape = variables.shapes[node]
        parents = variables.structure.parents[node]
        name = show(variables.structure.nodes[node])
        rows = np.full((math.prod(shape[:-1]), shape[-1]), np.nan)
        line = block.line
        row_lines: dict[int, int] = {}
        trees: list[Any] = [each for each in block.entries if isinstance(each, lark.Tree)]
        whole = [each for each in trees if each.data != "row"]
        if len(whole) > 1:
            self.refuse(
                whole[1].children[0].line, f"{name} has more than one table or default row."
            )
        for entry in whole:
            line = entry.children[0].line
            if entry.data == "default":
                rows[:] = self.numbers(entry.children[0], shape[-1], f"the default row of {name}")
            else:  # the node's own state varies slowest
                values = self.numbers(entry.children[0], rows.size, f"the table of {name}")
                rows[:] = np.array(values).reshape(rows.shape[::-1]).T
        for entry in (each for each in trees if each.data == "row"):
            head, numbers = entry.children
            row = 0
            for parent, state in zip(parents, self.names(head, len(parents)), strict=True):
                try:
                    row = row * variables.sizes[parent] + variables.code(parent, state)
                except DataError as error:
                    self.refuse(numbers.line, str(error))
            if row in row_lines:
                self.refuse(
                    numbers.line,
                    f"{row_name(variables, node, row)} was already given on line {row_lines[row]}.",
                )
            rows[row] = self.numbers(numbers, shape[-1], f"a row of {name}")
            row_lines[row] = numbers.line
        try:
            with np.errstate(all="ignore"):
                return checked_rows(rows.reshape(shape), variables, node)
        except RowError as error:
            self.refuse(row_lines.get(error.row, line), str(error))


def read(path: PathLike, encoding: str) -> tuple[Variables, list[Array]]:
    file = Path(path).expanduser()
    if not file.is_file():
        raise FileError(f"There is no file {str(path)!r}. Check the path.")
    if file.stat().st_size > MAX_BYTES:
        raise LimitError(f"{path} is past a BIF file's limit of {MAX_BYTES:,} bytes.")
    try:  # a stray byte is harmless in a comment, and is refused in a name
        text = file.read_text(encoding, errors="surrogateescape")
    except (OSError, LookupError, UnicodeError) as error:
        raise FileError(f"Cannot read {path}: {error}.") from None
    for name, mark in OTHER_FORMATS.items():
        if mark.match(text):
            raise FileError(
                f"{path} is in the format {name}, and read_bif takes plain-text BIF. Convert it, "
                "as with pyagrum.saveBN(pyagrum.loadBN(path), 'network.bif')."
            )
    return Reader(str(path)).read(text.removeprefix("\ufeff"))


def _name(label: object) -> str:
    text = str(label)
    return (
        text
        if PLAIN.fullmatch(text) and not text.startswith("property")
        else json.dumps(text, ensure_ascii=not text.isprintable())
    )


def write(path: PathLike, variables: Variables, tables: Sequence[Array]) -> None:
    """Write in bnlearn's layout, with every digit. A name is quoted only where it must be."""
    structure = variables.structure
    names = list(map(_name, structure.nodes))
    states = [list(map(_name, own)) for own in variables.states]
    lines = ["network unknown {", "}"]
    for name, own in zip(names, states, strict=True):
        lines += [
            f"variable {name} {{",
            f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};",
            "}",
        ]
    for name, parents, table in zip(names, structure.parents, tables, strict=True):
        given = f" | {', '.join(names[each] for each in parents)}" if parents else ""
        lines.append(f"probability ( {name}{given} ) {{")
        heads = (
            f"({', '.join(each)})" if each else "table"
            for each in itertools.product(*(states[p] for p in parents))
        )
        rows = table.reshape(-1, table.shape[-1]).tolist()
        lines += [
            f"  {head} {', '.join(map(repr, row))};" for head, row in zip(heads, rows, strict=True)
        ]
        lines.append("}")
    with replacing(path) as aside:
        aside.write_text("\n".join(lines) + "\n", "utf-8")
