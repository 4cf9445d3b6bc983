"""Cells and rows that the staff's pages hold by the million, which is too many for templates' macros."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from masterymap.reporting.charts import render_bar

if TYPE_CHECKING:
    from masterymap.reporting.comparisons import Cell, ComparisonRow, ReferenceUnit
    from masterymap.reporting.rates import RateEstimate, RateRow
    from masterymap.reporting.skills import SkillText
    from masterymap.reporting.standards import Standard
    from masterymap.reporting.state_results import StateColumn

_escape_repeated = lru_cache(4096)(lambda text: str(escape(text)))


def render_row_heading(row: ComparisonRow) -> Markup:
    """Return the start of a side-by-side table's row: its name, and the number tested."""
    name = f'<a href="{escape(row.link)}">{escape(row.name)}</a>' if row.link else _escape_repeated(row.name)
    detail = f" <small>{escape(row.detail)}</small>" if row.detail else ""
    count = 'class="number">*' if (n := row.n) is None else f'class="number" data-v="{n}">{n:,}'
    return Markup(f'<tr><th scope="row">{name}{detail}<td {count}')


def render_comparison_rows(
    rows: Sequence[ComparisonRow], columns: Sequence[int], whole: RateRow | None, marked: bool
) -> Markup:
    """Return `rows` with their cells at the indices `columns`, each with a tick at that of `whole`.

    With `marked`, a significant difference from `whole` has ▲ or ▼.
    """
    parts: list[str] = []
    for row in rows:
        parts += ["\n", render_row_heading(row)]
        parts += [_format_comparison_cell(row.cells[i], whole[i] if whole else None, marked) for i in columns]
    return Markup("".join(parts))


def render_skill_rate_rows(
    skills: Sequence[SkillText],
    own: RateRow,
    references: Sequence[ReferenceUnit],
    points: RateRow | None,
    fluent: RateRow | None,
) -> Markup:
    """Return a row for each of `skills`, marked against the last of `references`.

    Args:
        skills: The rows.
        own: The unit's rates.
        references: A column for each.
        points: The unit's shares of points, for a further column.
        fluent: Its rates of fluency, for a further column.
    """
    parts = []
    for skill in skills:
        rate, others = own[skill.index], [unit.row[skill.index] for unit in references]
        parts.append(f'\n<tr><th scope="row">{_escape_repeated(skill.name)}<td>')
        if rate:
            marked = others[-1] if others else None
            picture = rate.format_picture(marked)
            parts.append(f'{rate.format_figure(marked)}{picture}<td class="wide">{picture}')
        else:
            parts.append('Not tested<td class="wide">')
        parts += [f"<td>{other.format_figure() if other else '–'}" for other in others]
        if fluent:
            parts.append(f"<td>{cell.format_figure() if (cell := fluent[skill.index]) else 'Cannot tell'}")
        if points:
            parts.append(f"<td>{cell.percent if (cell := points[skill.index]) else '–'}")
        parts.append(f'<td class="number">{rate.n if rate else 0:,}')
    return Markup("".join(parts))


def render_count_rows(names: Sequence[str], counts: Sequence[int], total: int) -> Markup:
    """Return a row for each of `names`, with its count and a bar for its share of `total`."""
    rows = (
        f'<tr><th scope="row">{_escape_repeated(name)}<td>{render_bar(count / total)}'
        f'<td class="number">{count:,}\n'
        for name, count in zip(names, counts, strict=True)
    )
    return Markup("".join(rows))


def format_state_figure(column: StateColumn, cell: Cell) -> str:
    """Return `cell` of the state's `column` as text: a percent, or a mean."""
    if cell is None or isinstance(cell, str):
        return "*" if cell else "–"
    return cell.percent if column.decimals is None else f"{cell.rate:.{column.decimals}f}"


def render_state_rows(
    columns: Sequence[StateColumn], own: RateRow, references: Sequence[ReferenceUnit]
) -> Markup:
    """Return a row for each of `columns`, with the figure of `own` and those of `references`."""
    parts = []
    for column, rate, *others in zip(columns, own, *(unit.row for unit in references), strict=True):
        parts.append(f'\n<tr><th scope="row">{_escape_repeated(column.heading)}')
        parts.append(f'<td class="number"><b>{format_state_figure(column, rate)}</b>')
        parts += [f'<td class="number">{format_state_figure(column, other)}' for other in others]
    return Markup("".join(parts))


def render_standard_rows(
    standards: Sequence[Standard], own: RateRow, references: Sequence[ReferenceUnit]
) -> Markup:
    """Return a row for each of `standards` that was tested, marked against the last of `references`."""
    rows = []
    for standard, rate, *others in zip(standards, own, *(unit.row for unit in references), strict=True):
        if rate:
            rows.append(_render_standard_heading(standard.code, standard.readiness, len(standard.items)))
            rows.append(f"<td>{rate.format_percent(others[-1] if others else None)}")
            rows += [f"<td>{other.percent if other else '–'}" for other in others]
    return Markup("".join(rows))


@lru_cache(4096)
def _render_standard_heading(code: str, readiness: str, item_count: int) -> str:
    return f'\n<tr><th scope="row">{escape(code)}<td>{escape(readiness.capitalize()) or "–"}<td>{item_count}'


def _format_comparison_cell(cell: Cell, whole: RateEstimate | None, marked: bool) -> str:
    if cell is None or isinstance(cell, str):
        return "<td>*" if cell else "<td>–"
    figure = cell.format_figure(whole if marked else None)
    return f'<td data-v="{100 * cell.rate:.0f}">{figure}{cell.format_picture(whole)}'
