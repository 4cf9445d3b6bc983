"""Failures that are not bugs. Each carries its exit code, and its text is the whole message."""

import os
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

DEBUG_VARIABLE = "MASTERYMAP_DEBUG"


class MasterymapError(Exception):
    """Shown to the user without a traceback."""

    exit_code = 1


class InputError(MasterymapError, ValueError):
    """A mistake in the config or an input: say what is wrong and how to fix it.

    The message starts with `source`, the file at fault, and its `line`, where they are given.
    """

    exit_code = 2

    def __init__(self, message: str, source: Path | str | None = None, line: int | None = None) -> None:
        location = ", ".join(([str(source)] if source else []) + ([f"line {line}"] if line else []))
        super().__init__(f"{location}: {message}" if location else message)
        self.problems = [str(self)]


def raise_input_errors(errors: Iterable[InputError]) -> None:
    """Raise `errors` as one, if there are any, so that one round of edits can fix them all."""
    if problems := list(dict.fromkeys(problem for error in errors for problem in error.problems)):
        merged = InputError("\n".join(problems))
        merged.problems = problems
        raise merged


class NotConvergedError(MasterymapError):
    """The reported model failed the convergence gate."""

    exit_code = 3


class OutputLockedError(MasterymapError):
    """Another run holds the output directory."""

    exit_code = 4


def is_debugging() -> bool:
    """Whether the environment asks for the text of exceptions and warnings."""
    return bool(os.environ.get(DEBUG_VARIABLE))


def format_traceback(error: BaseException) -> str:
    """The frames and types of `error` and its causes, and their messages only when debugging."""
    if is_debugging():
        return "".join(traceback.format_exception(error))
    lines = []
    for cause in reversed(list(iterate_causes(error))):
        lines += ["Traceback (most recent call last):\n", *traceback.format_tb(cause.__traceback__)]
        lines.append(f"{type(cause).__qualname__}\n")
    return "".join(lines) + f"The message may quote a record, so only {DEBUG_VARIABLE}=1 shows it.\n"


def iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error`, and then each exception that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
