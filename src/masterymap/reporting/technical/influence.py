"""The influence diagram: skills, their prerequisites, and the items that need them."""

from collections import defaultdict

import pandas as pd
from markupsafe import Markup

from masterymap.reporting.technical.svg import (
    ARROW_MARKER,
    CHARACTER_WIDTH,
    draw_box,
    draw_curve,
    draw_text,
    wrap_svg,
)
from masterymap.text import format_name_list

_MAX_GRAPH_SKILLS, _MAX_GRAPH_EDGES = 8, 36
"""With more, the graph's edges cross too often to follow, and the Q-matrix is drawn as a grid."""
_ROW_HEIGHT, _GRID_CELL = 26, 20
_MAX_GRID_COLUMNS = 40
_MIN_SCROLLED_WIDTH = 640
"""The minimum width of `.diagram` in technical.css, to which a narrower one would be enlarged."""
_MAX_SKILL_LENGTH, _MAX_ITEM_LENGTH, _MAX_ITEM_LIST_LENGTH = 32, 16, 64
_LABEL = "The skills that each item needs, and their prerequisites"


def draw_influence_diagram(qmatrix: pd.DataFrame, prerequisites: list[tuple[str, str]]) -> Markup:
    """`qmatrix` is indexed by item id. `prerequisites` are pairs of its columns, (before, after)."""
    items_by_row = defaultdict(list)
    for item, row in zip(qmatrix.index, qmatrix.to_numpy(), strict=True):
        items_by_row[tuple(row.nonzero()[0].tolist())].append(item)
    if len(qmatrix.columns) <= _MAX_GRAPH_SKILLS and sum(map(len, items_by_row)) <= _MAX_GRAPH_EDGES:
        return _draw_graph(list(qmatrix.columns), items_by_row, prerequisites)
    block_count = -(-len(qmatrix) // _MAX_GRID_COLUMNS)
    block_size = -(-len(qmatrix) // block_count)
    blocks = [qmatrix.iloc[start : start + block_size] for start in range(0, len(qmatrix), block_size)]
    return Markup().join(
        _draw_grid(block, [] if index else prerequisites) for index, block in enumerate(blocks)
    )


def _draw_graph(
    skills: list[str], items_by_row: dict[tuple[int, ...], list[str]], prerequisites: list[tuple[str, str]]
) -> Markup:
    """Items that need the same skills share a line."""
    rows = sorted(items_by_row, key=lambda row: (sum(row) / max(len(row), 1), row))
    height = _ROW_HEIGHT * max(len(rows), len(skills) + 1)
    skill_y = [height * (index + 0.5) / len(skills) for index in range(len(skills))]
    elements, start = _draw_skills(skills, skill_y, prerequisites, 22)
    middle, end = start + 110, start + 220
    for index, row in enumerate(rows):
        y = height * (index + 0.5) / len(rows)
        elements += [
            draw_curve((start, skill_y[k]), (middle, skill_y[k]), (middle, y), (end, y)) for k in row
        ]
        elements.append(draw_text((end + 6, y), _format_items(items_by_row[row]), "start"))
    return wrap_svg(elements, (end + _MAX_ITEM_LIST_LENGTH * CHARACTER_WIDTH, height), _LABEL)


def _draw_grid(qmatrix: pd.DataFrame, prerequisites: list[tuple[str, str]]) -> Markup:
    """A row for each skill, a column for each item, and a dot where the item needs the skill."""
    skills, items = list(qmatrix.columns), [_truncate(item, _MAX_ITEM_LENGTH) for item in qmatrix.index]
    top = 12 + CHARACTER_WIDTH * max(map(len, items))
    skill_y = [top + _GRID_CELL * (index + 0.5) for index in range(len(skills))]
    elements, left = _draw_skills(skills, skill_y, prerequisites, _GRID_CELL - 3)
    width, height = _GRID_CELL * len(items), _GRID_CELL * len(skills)
    elements += [draw_box((left + 2 + width / 2, y), width + 4, 1, "lacked") for y in skill_y]
    for index, (item, row) in enumerate(zip(items, qmatrix.to_numpy(), strict=True)):
        x = left + 4 + _GRID_CELL * (index + 0.5)
        elements += [
            draw_text((x, top - 4), item, "start", vertical=True),
            draw_box((x, top + height / 2), 1, height, "lacked"),
        ]
        elements += [draw_box((x, skill_y[k]), 12, 12, "held", 6) for k in row.nonzero()[0]]
    size = left + width + 8, top + height + 8
    return wrap_svg(elements, size, _LABEL, "small" if size[0] < _MIN_SCROLLED_WIDTH else "")


def _draw_skills(
    skills: list[str], skill_y: list[float], prerequisites: list[tuple[str, str]], box_height: int
) -> tuple[list[Markup], int]:
    """The skills' boxes with arrows for the `prerequisites`, and the x of the boxes' right edge."""
    width = 20 + CHARACTER_WIDTH * min(max(map(len, skills)), _MAX_SKILL_LENGTH)
    left, elements = (100, [ARROW_MARKER]) if prerequisites else (1, [])
    for before, after in prerequisites:
        start, end = skill_y[skills.index(before)], skill_y[skills.index(after)]
        bend = left - 30 - 80 * abs(start - end) / (skill_y[-1] - skill_y[0])
        elements.append(draw_curve((left, start + 4), (bend, start), (bend, end), (left, end - 4), "needs"))
    for skill, y in zip(skills, skill_y, strict=True):
        center = left + width / 2, y
        elements += [
            draw_box(center, width, box_height, radius=5),
            draw_text(center, _truncate(skill, _MAX_SKILL_LENGTH)),
        ]
    return elements, left + width


def _format_items(items: list[str]) -> str:
    candidates = [format_name_list(items, count) for count in range(min(len(items), 16), 0, -1)]
    fitting = (text for text in candidates if len(text) <= _MAX_ITEM_LIST_LENGTH)
    return next(fitting, _truncate(candidates[-1], _MAX_ITEM_LIST_LENGTH))


def _truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
