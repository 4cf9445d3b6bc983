"""The rows of a student's sheet that give each skill's result, in one language."""

from typing import Any

import numpy as np

from masterymap.reporting.answers import round_points
from masterymap.reporting.classifications import SkillResult, SkillResultCodes
from masterymap.reporting.layout import SPLIT_MARKER, CellRenderer, Layout, split_markup
from masterymap.reporting.results import NO_ESTIMATE, AssessmentResults
from masterymap.reporting.skills import SkillText
from masterymap.reporting.standards import StandardScorer

_ESTIMATE_COLUMNS = ("share", "low", "high")


class SkillRowRenderer:
    """Each distinct result, estimate and answer is rendered once, into one table of pieces."""

    def __init__(
        self, results: AssessmentResults, codes: SkillResultCodes, skills: list[SkillText], macros: Any
    ) -> None:
        """
        Args:
            results: The assessment.
            codes: Its students' results by skill.
            skills: The skills' texts in the page's language.
            macros: The macros of student-parts.html in that language.
        """
        self._results, self._codes, self._macros = results, codes, macros
        pieces = [macros.answer(kind).encode() if kind else b"" for kind in results.answers.kinds]
        # For each piece of a student's rows: its column among the codes, and where its variants start.
        sources: list[tuple[int, int]] = []
        item_count = len(results.items)
        for skill, items in zip(skills, map(np.flatnonzero, results.qmatrix.to_numpy().T), strict=True):
            result_column, estimate_column = item_count + skill.index, item_count + len(skills) + skill.index
            rendered = [self._render_result(skill, result) for result in codes.results[skill.index]]
            before, between, after, prints_estimate = zip(*rendered, strict=True)
            estimates = self._render_estimates(skill, any(prints_estimate))
            for column, variants in (
                (result_column, before),
                (estimate_column, estimates),
                (result_column, between),
            ):
                sources.append((column, len(pieces)))
                pieces += variants
            sources += [(item, 0) for item in items.tolist()]
            sources.append((result_column, len(pieces)))
            pieces += after
        self._pieces = np.array(pieces, object)
        self._columns, self._offsets = np.array(sources).T
        self._standard_scorer = StandardScorer(results.standards, results.answers)
        self._standard_cells = CellRenderer(self._render_standard)
        self._standards_frame = split_markup(macros.standards(SPLIT_MARKER)) if results.standards else []

    def render_skills(self, rows: np.ndarray) -> list[bytes]:
        """Return the list items of the skills, for each of the students at `rows`."""
        tables = self._results.answers.codes, self._codes.result_codes, self._codes.estimate_codes
        codes = np.hstack([table[rows] for table in tables])
        return list(
            map(b"".join, self._pieces.take(codes.take(self._columns, axis=1) + self._offsets).tolist())
        )

    def render_standards(self, rows: np.ndarray) -> list[bytes]:
        """Return the list item of the points by standard, for each of the students at `rows`."""
        cells = self._standard_cells.render_rows(*self._standard_scorer.sum_points(rows))
        return [own.join(self._standards_frame) if own else b"" for own in cells]

    def _render_result(self, skill: SkillText, result: SkillResult) -> tuple[bytes, bytes, bytes, bool]:
        """Return the markup around the estimate and the answers, and whether it prints the estimate."""
        before, *between, after = split_markup(
            self._macros.skill(
                skill, result.points, result.possible, result.call, SPLIT_MARKER, SPLIT_MARKER, result.blanks
            )
        )
        return before, b"".join(between), after, bool(between)

    def _render_estimates(self, skill: SkillText, is_printed: bool) -> list[bytes]:
        estimates, layout = self._codes.estimates[skill.index], Layout()
        layout.compile(
            self._macros.estimate(skill, *map(layout.add_text, _ESTIMATE_COLUMNS)) if is_printed else ""
        )
        texts = dict(zip(_ESTIMATE_COLUMNS, estimates.T.astype(str).tolist(), strict=True))
        rendered = zip(layout.fill(texts, len(estimates)), estimates[:, 0].tolist(), strict=True)
        return [b"" if share == NO_ESTIMATE else markup for markup, share in rendered]

    def _render_standard(self, index: int, points: float, possible: float) -> str:
        standard = self._results.standards[index]
        return (
            self._macros.standard(standard, round_points(points), round_points(possible)) if possible else ""
        )
