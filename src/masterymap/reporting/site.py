"""What every page of one assessment is made from."""

import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment
from markupsafe import Markup

from masterymap.config.report import ReportSettings
from masterymap.reporting.classifications import SkillResultCodes
from masterymap.reporting.comparisons import UnitComparisons
from masterymap.reporting.environment import build_environment
from masterymap.reporting.messages import MessageCatalog
from masterymap.reporting.rates import RatioColumn, RatioEstimator, read_pooled_rates
from masterymap.reporting.results import AssessmentResults
from masterymap.reporting.schools import ReportSchool, UntestedStudent, find_schools, list_untested_students
from masterymap.reporting.skills import SkillText, describe_skills
from masterymap.reporting.state_results import StateColumn, list_state_columns
from masterymap.reporting.suppression import DisclosureControl, PublishedCells
from masterymap.storage import read_json


@dataclass(frozen=True)
class AssessmentSite:
    results: AssessmentResults
    title: str
    texts: pd.DataFrame | None
    """The skills table, by skill id."""
    settings: ReportSettings
    earlier: dict[str, Path] = field(default_factory=dict)
    """The result directories of earlier tests to compare with, by title, oldest first."""
    title_es: str | None = None
    environment: Environment | None = None
    """One built from `settings` already, to share its compiled templates."""

    def get_title(self, language: str) -> str:
        """Return the title for a page in `language`."""
        return (self.title_es if language.partition("-")[0] == "es" else None) or self.title

    def get_skills(self, language: str) -> list[SkillText]:
        """Return the skills' texts for a page in `language`."""
        return describe_skills(self.results, self.texts, language)

    @cached_property
    def pages(self) -> Environment:
        return self.environment or build_environment(self.settings)

    @cached_property
    def wordings(self) -> list[MessageCatalog]:
        return [MessageCatalog(language, self.settings) for language in self.settings.languages]

    @cached_property
    def skills(self) -> list[SkillText]:
        return self.get_skills("en")

    @cached_property
    def skill_results(self) -> SkillResultCodes:
        return SkillResultCodes(self.results, self.skills)

    @cached_property
    def schools(self) -> list[ReportSchool]:
        return find_schools(self.results)

    @cached_property
    def untested(self) -> dict[str, list[UntestedStudent]]:
        """By school id. A school whose students all have a result is absent."""
        return list_untested_students(self.results)

    @cached_property
    def control(self) -> DisclosureControl:
        return DisclosureControl(self.results.students, self.results.groups, self.settings.min_group)

    @cached_property
    def is_total_published(self) -> bool:
        """False where the number of all students, less a published number, would be a suppressed one."""
        return ("all",) in self._whole_test_cells

    @cached_property
    def points(self) -> UnitComparisons:
        """Shares of points on each skill, and then on the whole test."""
        results = self.results
        pairs = [*zip(results.points.T, results.possible.T, strict=True)]
        pairs.append(
            (results.scores["points"].to_numpy(float), results.scores["points_possible"].to_numpy(float))
        )
        table = self.ratios.build_table([RatioColumn.from_arrays("share", *pair) for pair in pairs])
        return UnitComparisons(table, self.control, last_is_total=results.form == "points")

    @cached_property
    def headline(self) -> UnitComparisons:
        """Rates of mastery, or shares of points where there is no calibration."""
        if self.results.form == "points":
            return self.points
        return UnitComparisons(read_pooled_rates(self.results, "mastery"), self.control)

    @cached_property
    def fluent(self) -> UnitComparisons | None:
        """None unless the times tell slow from fluent on some skill."""
        if not self.results.timed.any():
            return None
        return UnitComparisons(read_pooled_rates(self.results, "fluent"), self.control)

    @cached_property
    def state_columns(self) -> list[StateColumn]:
        return list_state_columns(self.results)

    @cached_property
    def state(self) -> UnitComparisons | None:
        """The state's own numbers, with a column for each of `state_columns`."""
        columns = [column.ratio for column in self.state_columns]
        return UnitComparisons(self.ratios.build_table(columns), self.control) if columns else None

    @cached_property
    def standards(self) -> UnitComparisons | None:
        """Shares of points, with a column for each of `results.standards`."""
        item_sets = [standard.items for standard in self.results.standards]
        return self._compare_item_sets(item_sets) if item_sets else None

    @cached_property
    def items(self) -> UnitComparisons:
        """Shares of points, with a column for each item."""
        return self._compare_item_sets([[index] for index in range(len(self.results.items))])

    @cached_property
    def calibration_count(self) -> tuple[int, bool]:
        """The calibration group's size for printing, and whether it was rounded to withhold the total."""
        count = self.results.summary.calibration_students or 0
        # A frozen calibration's group is another assessment's, whose total may be withheld too.
        if not count or (self.is_total_published and not self.results.summary.frozen):
            return count, False
        step = 10 ** max(math.ceil(math.log10(10 * self.settings.min_group)), len(str(count)) - 2)
        return max(round(count / step), 1) * step, True

    @cached_property
    def context(self) -> dict[str, Any]:
        """The variables of every page for staff."""
        results, summary = self.results, self.results.summary
        count, is_rounded = self.calibration_count
        reason = summary.reason
        if reason and not self.is_total_published and str(len(results.students)) in reason.replace(",", ""):
            reason = "too few students took this test"
        context = {
            "title": self.title,
            "form": results.form,
            "move_together": results.skills_move_together,
            "skills": self.skills,
            "summary": summary,
            "reason": reason,
            "calibration_id": summary.calibration_id,
            "calibration_count": f"{'about ' * is_rounded}{count:,}",
            "evidence": read_json(results.paths.evidence).get("skills") or {},
            "min_group": self.settings.min_group,
            "wordings": self.wordings,
            "state_columns": self.state_columns,
            "standards": results.standards,
            "untimed": [
                skill.name
                for skill in self.skills
                if skill.id in summary.skills and summary.skills[skill.id].fluency_separated is False
            ],
        }
        about_skills = self.pages.get_template("about-skills.html").render(context)
        return context | {"about_skills": Markup(about_skills)}

    @cached_property
    def ratios(self) -> RatioEstimator:
        return RatioEstimator(self.results)

    @cached_property
    def _whole_test_cells(self) -> PublishedCells:
        return self.control.select_units(self.results.scores["points_possible"].to_numpy(float) > 0)

    def _compare_item_sets(self, item_sets: list[list[int]]) -> UnitComparisons:
        columns = [
            RatioColumn("rate", partial(self.results.answers.sum_points, items)) for items in item_sets
        ]
        return UnitComparisons(self.ratios.build_table(columns), self.control, within=self._whole_test_cells)
