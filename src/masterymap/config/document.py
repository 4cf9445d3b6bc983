"""The config's YAML as plain values, and the line on which each key stands."""

import re
from pathlib import Path
from typing import Any

import yaml

from masterymap.errors import InputError

KeyPath = tuple[str, ...]

# Aliases can make a few lines stand for billions of values.
MAX_VALUES = 1_000_000
MAX_DEPTH = 20
_SCALAR_LITERALS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MERGE_KEY = "<<"
_NO_BREAK_SPACE_MESSAGE = (
    "this line has a no-break space, as text pasted from a web page does. Retype its spaces."
)


class ConfigDocument:
    """Scalars stay text but for true, false and null, and the schema then gives each its type.

    YAML's own rules would read the item `010` as 8, the item `1.10` as 1.1 and the language `no` as false.
    """

    def __init__(self, path: Path, read: bool = True) -> None:
        """Parse the file `path`, or without `read`, start empty and only name `path` in errors."""
        self.path = path
        self._lines: dict[KeyPath, int] = {}
        self._value_count = 0
        root = self._compose_nodes() if read else yaml.MappingNode("", [])
        content = self._convert_node(root, ()) if root else None
        if not isinstance(content, dict):
            raise InputError(
                "this is not a config: it needs `assessments:`. `masterymap init EXPORT` writes one.", path
            )
        self.content: dict[str, Any] = content

    def has_key(self, key: KeyPath) -> bool:
        """Whether the file sets `key`."""
        return key in self._lines

    def create_error(self, key: KeyPath, message: str) -> InputError:
        """`message` at the line of `key`, or of the nearest section that holds it."""
        while key and not self.has_key(key):
            key = key[:-1]
        return InputError(message, self.path, self._lines.get(key))

    def _compose_nodes(self) -> yaml.Node | None:
        try:
            return yaml.compose(self.path.read_bytes(), yaml.BaseLoader)
        except OSError as error:
            raise InputError(
                f"the config cannot be read: {error.strerror}. `masterymap init EXPORT` writes one.",
                self.path,
            ) from error
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            text = (mark.buffer or "") if mark else ""
            if stray := re.search(r"(?m)(^ *|:)\xa0", text):
                raise InputError(
                    _NO_BREAK_SPACE_MESSAGE, self.path, text.count("\n", 0, stray.end()) + 1
                ) from error
            raise InputError(
                f"this is not valid YAML: {error.problem}. Indent with spaces, not tabs, and put "
                "'single quotes' round text that holds a colon or a backslash, or starts with *.",
                self.path,
                mark.line + 1 if mark else None,
            ) from error
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError("this is not YAML text in UTF-8. Save it as plain UTF-8.", self.path) from error

    def _convert_node(self, node: yaml.Node, key: KeyPath) -> Any:
        self._value_count += 1
        if self._value_count > MAX_VALUES or len(key) > MAX_DEPTH:
            raise self.create_error(
                key[:1], "the config is too large or too deeply nested. Look for a runaway alias."
            )
        if isinstance(node, yaml.MappingNode):
            return self._convert_mapping(node, key)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert_node(item, (*key, str(place))) for place, item in enumerate(node.value)]
        if re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", node.value):
            raise self.create_error(
                key, "a backslash between double quotes is an escape. Use / or 'single quotes'."
            )
        if isinstance(node, yaml.ScalarNode) and node.style:
            return node.value
        if re.fullmatch(r"[“‘].*[”’]", node.value):
            raise self.create_error(
                key, "this value is in curly quotes, which YAML keeps. Use straight ones."
            )
        return _SCALAR_LITERALS.get(node.value.lower(), node.value)

    def _convert_mapping(self, node: yaml.MappingNode, key: KeyPath) -> dict[str, Any]:
        shared: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name, line = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                raise InputError("a key must be plain text.", self.path, line)
            if name.startswith("\xa0"):
                raise InputError(_NO_BREAK_SPACE_MESSAGE, self.path, line)
            if name in own:
                raise InputError(f"`{name}` is given twice here. Remove or rename one.", self.path, line)
            self._lines[(*key, name)] = line
            value = self._convert_node(value_node, (*key, name))
            sources = value if isinstance(value, list) else [value]
            if name == _MERGE_KEY and all(isinstance(source, dict) for source in sources):
                for source in sources:
                    shared = source | shared
            else:
                own[name] = value
        return shared | own
