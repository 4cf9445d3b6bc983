"""Jinja with less overhead: compiled templates are cached on disk, and printing and calling cost less."""

from collections.abc import Callable, MutableMapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, Template
from jinja2.bccache import Bucket
from jinja2.runtime import Context
from markupsafe import Markup, escape
from platformdirs import user_cache_path

from masterymap.sources import compute_code_digest

_escape_repeated = lru_cache(4096)(escape)


class TemplateCache(FileSystemBytecodeCache):
    """Compiles a template once on a machine. Jinja checks the digest of its source, and Python's version."""

    def __init__(self, options_module: str) -> None:
        """`options_module` names the module that sets the environment's options, which shape the bytecode."""
        name = f"templates-{jinja2.__version__}-{compute_code_digest(options_module)[:16]}"
        super().__init__(str(user_cache_path("masterymap") / name))

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        # A home directory may be read-only, as on a cluster's nodes.
        with suppress(OSError):
            Path(self.directory).mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


class _DirectCallContext(Context):
    """No function of the pages takes Jinja's context, so a call does not inspect its callee for that."""

    def call(
        self,
        function: Callable[..., Any],
        /,
        *args: Any,
        _loop_vars: Any = None,
        _block_vars: Any = None,
        **kwargs: Any,
    ) -> Any:
        return function(*args, **kwargs)


class _PageTemplate(Template):
    @classmethod
    def from_code(
        cls,
        environment: Environment,
        code: CodeType,
        globals: MutableMapping[str, Any],
        uptodate: Callable[[], bool] | None = None,
    ) -> Template:
        template = super().from_code(environment, code, globals, uptodate)
        template.root_render_func.__globals__["escape"] = _escape_output
        return template


class PageEnvironment(Environment):
    """Renders the same output as `Environment`."""

    context_class = _DirectCallContext
    template_class = _PageTemplate


def _escape_output(value: Any) -> str:
    """`escape` for a printed value. The output is only concatenated, so it need not be a new `Markup`."""
    kind = type(value)
    if kind is Markup:
        return value
    if kind is str:
        return _escape_repeated(value)
    return str(value) if kind is int else escape(value)
