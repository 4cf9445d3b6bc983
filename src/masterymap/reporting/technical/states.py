"""Rule space's figures: the plot of ability by zeta, and the tree of knowledge states."""

import math
from collections import defaultdict
from string import ascii_uppercase
from typing import NamedTuple

from markupsafe import Markup

from masterymap.reporting.environment import format_percent
from masterymap.reporting.technical.svg import Point, draw_box, draw_curve, draw_text, wrap_svg
from masterymap.schemas.evidence import KnowledgeState, RuleSpaceDensity, RuleSpaceSummary

_WIDTH, _HEIGHT, _MARGIN = 500, 340, 44
_NODE_WIDTH, _NODE_HEIGHT, _LEVEL_HEIGHT = 68, 32, 62


class RuleSpaceFigures(NamedTuple):
    states: dict[str, KnowledgeState]
    """By the letter that labels each in the figures."""
    descriptions: dict[str, str]
    plot: Markup
    tree: Markup


def build_rule_space_figures(
    summary: RuleSpaceSummary, skills: list[str], min_group: int
) -> RuleSpaceFigures | None:
    """States and grid squares of `summary` with fewer than `min_group` students are omitted."""
    shown = [state for state in summary.states if state.students >= min_group]
    if not shown:
        return None
    states = dict(zip(ascii_uppercase, shown, strict=False))
    descriptions = {letter: _describe_state(state.skills, skills) for letter, state in states.items()}
    return RuleSpaceFigures(
        states, descriptions, _draw_plot(summary.density, states, min_group), _draw_tree(states, skills)
    )


def _describe_state(mastered: list[str], skills: list[str]) -> str:
    lacked = [skill for skill in skills if skill not in mastered]
    if not mastered or not lacked:
        return "All" if mastered else "None"
    return ", ".join(mastered) if len(mastered) <= len(lacked) + 1 else "All but " + ", ".join(lacked)


def _draw_plot(density: RuleSpaceDensity, states: dict[str, KnowledgeState], min_group: int) -> Markup:
    squares = [
        square
        for square in zip(density.theta, density.zeta, density.students, strict=True)
        if square[2] >= min_group
    ]
    points = [square[:2] for square in squares] + [(state.theta, state.zeta) for state in states.values()]
    (left, right), (bottom, top) = (
        (math.floor(min(values) - 0.3), math.ceil(max(values) + 0.3)) for values in zip(*points, strict=True)
    )
    x_scale, y_scale = (_WIDTH - _MARGIN - 12) / (right - left), (_HEIGHT - _MARGIN - 12) / (top - bottom)

    def to_pixels(theta: float, zeta: float) -> Point:
        return _MARGIN + (theta - left) * x_scale, 12 + (top - zeta) * y_scale

    elements = [
        draw_text((_WIDTH / 2, _HEIGHT - 10), "Ability"),
        draw_text((6, to_pixels(0, (top + bottom) / 2)[1] - 10), "ζ", "start"),
    ]
    elements += [
        draw_text((to_pixels(tick, 0)[0], _HEIGHT - _MARGIN + 12), str(tick))
        for tick in range(left, right + 1)
    ]
    for tick in range(bottom, top + 1, 1 + (top - bottom) // 10):
        elements += [
            draw_text((_MARGIN - 6, to_pixels(0, tick)[1]), str(tick), "end"),
            draw_box(to_pixels((left + right) / 2, tick), x_scale * (right - left), 1, "lacked"),
        ]
    max_count = max((count for *_, count in squares), default=1)
    size = x_scale * density.step[0], y_scale * density.step[1]
    elements += [
        draw_box(to_pixels(theta, zeta), *size, "shade", opacity=0.85 * (count / max_count) ** 0.7)
        for theta, zeta, count in squares
    ]
    for letter, state in reversed(states.items()):
        center = to_pixels(state.theta, state.zeta)
        elements += [draw_box(center, 17, 17, "centroid", 9), draw_text(center, letter)]
    return wrap_svg(
        elements, (_WIDTH, _HEIGHT), "Students and the commonest states, by ability and zeta", "small"
    )


def _draw_tree(states: dict[str, KnowledgeState], skills: list[str]) -> Markup:
    """A Hasse diagram: states with more skills are higher, and each is joined to its nearest supersets."""
    by_size = defaultdict(list)
    for state in states.values():
        by_size[len(state.skills)].append(state)
    width = max(_WIDTH, (_NODE_WIDTH + 8) * max(map(len, by_size.values())))
    positions = {}
    for level, size in enumerate(sorted(by_size, reverse=True)):
        row = sorted(by_size[size], key=lambda state: [skills.index(skill) for skill in state.skills])
        for index, state in enumerate(row):
            positions[frozenset(state.skills)] = (
                width * (index + 0.5) / len(row),
                _NODE_HEIGHT + level * _LEVEL_HEIGHT,
            )
    elements = []
    for mastered, start in positions.items():
        supersets = [other for other in positions if mastered < other]
        for other in supersets:
            if not any(between < other for between in supersets):
                end, css_class = positions[other], "" if len(other - mastered) == 1 else "far"
                middle = (start[1] + end[1]) / 2
                elements.append(draw_curve(start, (start[0], middle), (end[0], middle), end, css_class))
    for letter, state in states.items():
        elements += _draw_node(letter, state, positions[frozenset(state.skills)], skills)
    return wrap_svg(
        elements,
        (width, _LEVEL_HEIGHT * len(by_size)),
        "How the commonest states lead to one another",
        "small",
    )


def _draw_node(letter: str, state: KnowledgeState, center: Point, skills: list[str]) -> list[Markup]:
    x, y = center
    spacing = min((_NODE_WIDTH - 8) / len(skills), 9)
    marks = [
        draw_box(
            (x + spacing * (k + 0.5 - len(skills) / 2), y + 8),
            0.75 * spacing,
            7,
            "held" if skill in state.skills else "lacked",
        )
        for k, skill in enumerate(skills)
    ]
    label = f"{letter} {format_percent(state.share, int(state.share < 0.095))}"
    return [draw_box(center, _NODE_WIDTH, _NODE_HEIGHT, radius=5), draw_text((x, y - 6), label), *marks]
