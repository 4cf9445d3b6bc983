"""Edits the text of a config file, keeping its comments and layout."""

import os
import textwrap
from pathlib import Path
from typing import Any

import yaml

from masterymap.errors import InputError


def format_yaml(value: Any) -> str:
    """Return `value` on one line, quoted wherever YAML would parse text as another type."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, dict):
        value = {key: int(one) if key == "grade" and one.isdecimal() else one for key, one in value.items()}
    return yaml.safe_dump(
        [value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1 << 30
    ).strip()[1:-1]


def format_path(path: Path, config: Path) -> str:
    """Return `path` relative to `config`, so that both can be moved, unless they share only the root."""
    directory, path = config.parent.resolve(), path.parent.resolve() / path.name
    is_near = directory.parts[:2] == path.parts[:2]
    return (Path(os.path.relpath(path, directory)) if is_near else path).as_posix()


def append_assessments(text: str, entries: str, config: Path) -> str:
    """Return `text`, the content of `config`, with the YAML `entries` at the end of `assessments`."""
    if not entries:
        return text
    root: Any = yaml.compose(text)
    assessments = _get_child_node(root, "assessments")
    if not isinstance(assessments, yaml.MappingNode) or assessments.flow_style:
        raise InputError("write `assessments` as indented lines, not between braces, to add to it.", config)
    later = [key.start_mark for key, _ in root.value if key.start_mark.index > assessments.start_mark.index]
    end = (later[0] if later else assessments.end_mark).index
    # The comments just above the next key belong to that key.
    lines_above = text[:end].splitlines(keepends=True)
    while later and lines_above[-1].startswith("#"):
        end -= len(lines_above.pop())
    entries = textwrap.indent(entries, " " * assessments.value[0][0].start_mark.column)
    return text[:end].rstrip("\n") + "\n\n" + entries + text[end:]


def append_responses(text: str, name: str, paths: list[Path], config: Path) -> str:
    """Return `text`, the content of `config`, with `paths` added to the `responses` of assessment `name`."""
    node: yaml.Node | None = yaml.compose(text)
    for key in ("assessments", name, "responses"):
        node = node and _get_child_node(node, key)
    added = [format_path(path, config) for path in paths]
    if node is None or text[node.start_mark.index] == "&":
        raise InputError(f"`{name}` shares its `responses`. Add {', '.join(added)} to them yourself.", config)
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        end = (text + "\n").index("\n", _get_end_index(node))
        lines = "".join(f"\n{' ' * node.start_mark.column}- {format_yaml(path)}" for path in added)
        return text[:end] + lines + text[end:]
    current = [item.value for item in node.value] if isinstance(node, yaml.SequenceNode) else [node.value]
    return text[: node.start_mark.index] + format_yaml(current + added) + text[_get_end_index(node) :]


def _get_child_node(node: yaml.Node, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)


def _get_end_index(node: yaml.Node) -> int:
    """Return where the node's own text ends. A block's `end_mark` lies past any comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return max(map(_get_end_index, last)) if isinstance(last, tuple) else _get_end_index(last)
    return node.end_mark.index
