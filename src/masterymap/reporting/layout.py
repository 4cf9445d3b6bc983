"""Templates rendered once and filled a column at a time.

A Jinja macro costs tens of microseconds a call, and a state has a million pages. So a macro that would run
for every student is traced: it is called once with slots for the student's values, and its output is split
into literal pieces and slots. A page is then one `bytes.join`.
"""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import batched, cycle, repeat
from typing import Any

import numpy as np
from jinja2 import TemplateRuntimeError
from markupsafe import Markup, escape

type Columns = Mapping[str, Sequence[Any]]

# Random, so that no user's text can hold it. It never reaches a page.
_DELIMITER = f"slot{secrets.token_hex(8)}"
_CACHE_SIZE = 50_000

SPLIT_MARKER = Markup(_DELIMITER)
"""Printed by a template where its caller splits the output."""


class Slot:
    """A value that differs between rows. A template can print it or pass it on, and cannot test it."""

    def __init__(self, index: int, column: str | None, is_true: bool) -> None:
        self._marker, self.column, self._is_true = f"{_DELIMITER}{index}{_DELIMITER}", column, is_true

    def __str__(self) -> str:
        return self._marker

    def __bool__(self) -> bool:
        if not self._is_true:
            raise TemplateRuntimeError(f"`{self.column}` can only be printed or passed to a part")
        return True


class Layout:
    """One traced template. Create its slots, pass its output to `compile`, then `fill` it."""

    def __init__(self) -> None:
        self._sources: list[Callable[[Columns], Iterable[bytes]]] = []
        self._pieces: list[bytes] = []

    def add_text(self, column: str, is_true: bool = False) -> Slot:
        """Return a slot that prints the strings of `column` escaped. With `is_true`, it tests as true."""
        return self._add_slot(lambda columns: escape_column(columns[column]), column, is_true)

    def add_markup(self, column: str) -> Slot:
        """Return a slot that prints the encoded markup of `column` as it is."""
        return self._add_slot(lambda columns: columns[column], column)

    def add_call(self, macro: Callable[..., str], *arguments: Any) -> Slot | str:
        """Return a slot for `macro(*arguments)`, which is rendered once for each value of its slots."""
        if not any(isinstance(argument, Slot) for argument in arguments):
            return macro(*arguments)
        render = memoize_encoded(macro)
        return self._add_slot(
            lambda columns: map(
                render,
                *(columns[str(a.column)] if isinstance(a, Slot) else repeat(a) for a in arguments),
                strict=False,
            )
        )

    def compile(self, output: str) -> Layout:
        """Split the template's `output` at its slots, and return this layout."""
        self._pieces = split_markup(output)
        return self

    def fill(self, columns: Columns, row_count: int) -> list[bytes]:
        """Return the encoded markup of each of `row_count` rows, whose values are in `columns`."""
        parts = [
            self._sources[int(piece)](columns) if index % 2 else repeat(piece, row_count)
            for index, piece in enumerate(self._pieces)
            if piece
        ]
        return join_columns(parts) if parts else [b""] * row_count

    def _add_slot(
        self, source: Callable[[Columns], Iterable[bytes]], column: str | None = None, is_true: bool = False
    ) -> Slot:
        self._sources.append(source)
        return Slot(len(self._sources) - 1, column, is_true)


class TracedRecord:
    """Stands for a row in a traced template: each attribute is the slot of the column of that name."""

    def __init__(self, layout: Layout, **constants: Any) -> None:
        self._layout = layout
        vars(self).update(constants)

    def __getattr__(self, column: str) -> Slot:
        return self._layout.add_text(column)


class WrappedMacros:
    """A template's macros, each passed once through `wrap`."""

    def __init__(self, macros: Any, wrap: Callable[[Any], Any]) -> None:
        self._macros, self._wrap = macros, wrap

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, wrapped := self._wrap(getattr(self._macros, name)))
        return wrapped


class CellRenderer:
    """Rows of cells, where `render(column_index, *values)` runs once for each distinct cell."""

    def __init__(self, render: Callable[..., str]) -> None:
        self._render = memoize_encoded(render)

    def render_rows(self, *matrices: np.ndarray) -> list[bytes]:
        """Return each row's joined cells. Each of `matrices` holds one argument, as rows by columns."""
        row_count, width = matrices[0].shape
        if not width:
            return [b""] * row_count
        cells = map(self._render, cycle(range(width)), *(matrix.ravel().tolist() for matrix in matrices))
        return list(map(b"".join, batched(cells, width, strict=True)))


def memoize[Function: Callable[..., Any]](function: Function) -> Callable[..., Any]:
    """Return `function` with a bounded cache."""
    return lru_cache(_CACHE_SIZE)(function)


def memoize_encoded(macro: Callable[..., str]) -> Callable[..., bytes]:
    """Return `macro` with a bounded cache of its output as UTF-8."""
    return memoize(lambda *arguments: macro(*arguments).encode())


def escape_column(texts: Sequence[str]) -> list[bytes]:
    """Return each of `texts` escaped and encoded."""
    # One call escapes them all, unless a text holds the separator.
    escaped = escape("\0".join(texts)).encode().split(b"\0")
    return escaped if len(escaped) == len(texts) else [escape(text).encode() for text in texts]


def split_markup(markup: str) -> list[bytes]:
    """Return the encoded pieces of `markup` between its `SPLIT_MARKER`s."""
    return markup.encode().split(_DELIMITER.encode())


def join_columns(columns: Iterable[Iterable[bytes]]) -> list[bytes]:
    """Return the concatenation of each row of `columns`."""
    return list(map(b"".join, zip(*columns, strict=True)))
