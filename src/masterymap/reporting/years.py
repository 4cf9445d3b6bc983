"""Earlier tests. Rates of mastery can be compared only on one scale, and against the same thresholds."""

from pathlib import Path
from typing import NamedTuple

from masterymap.longitudinal.scales import compare_scales, connect_scales, read_scale
from masterymap.paths import AssessmentPaths
from masterymap.reporting.rates import RateTable, read_pooled_rates
from masterymap.reporting.results import AssessmentResults
from masterymap.schemas.scores import ScoreSummary


class EarlierYears(NamedTuple):
    linked: dict[str, RateTable]
    """The rates of the tests that can be compared, by title, oldest first."""
    reasons: dict[str, str]
    """Why each of the other tests is not compared, by title."""
    failed_link_reason: str | None
    """Why this test's own link failed, where none of `reasons` says so."""
    shares_scale: bool
    """It is on the scale of an earlier calibration, whether or not that test's results are at hand."""


def find_earlier_years(results: AssessmentResults, earlier: dict[str, Path]) -> EarlierYears:
    """Split the `earlier` tests (result directories by title) by whether `results` compare with them."""
    years = {title: AssessmentResults(AssessmentPaths(directory)) for title, directory in earlier.items()}
    reasons = {
        title: "it has no results" for title, year in years.items() if not year.paths.score_summary.is_file()
    }
    scored = {title: year for title, year in years.items() if title not in reasons}
    own_scale, *scales = connect_scales([read_scale(year.paths) for year in (results, *scored.values())])
    linked, failed_link_reason = {}, own_scale.failed_link_reason
    for (title, year), scale in zip(scored.items(), scales, strict=True):
        if mismatch := compare_scales(scale, own_scale):
            reasons[title] = mismatch.reason
            if mismatch.kind == "link_failed":
                failed_link_reason = None
        elif not _have_equal_thresholds(year, results):
            reasons[title] = (
                "the two tests are on one scale, but draw the line for showing a skill differently"
            )
        else:
            linked[title] = read_pooled_rates(year, "mastery", results.skills)
    shares_scale = results.summary.frozen or bool(results.summary.linked_to)
    return EarlierYears(linked, reasons, failed_link_reason, shares_scale)


def _have_equal_thresholds(earlier: AssessmentResults, later: AssessmentResults) -> bool:
    """Return whether mastery means the same in two tests on one scale.

    One share of points is a different level of skill on an easier form, so a fixed cut must have been carried
    through the link.
    """
    before, after = earlier.summary, later.summary
    if before.cut_source != after.cut_source:
        return False
    if after.cut_source != "fixed":
        return True
    if _is_cut_carried(after):
        return _is_cut_carried(before) or before.calibration_id in read_scale(later.paths).calibration_ids
    return before.linked_to == after.linked_to and _get_cuts(before) == _get_cuts(after)


def _is_cut_carried(summary: ScoreSummary) -> bool:
    """Return whether a linked form has the earlier form's line. A cut from the config is one round share."""
    first, *others = set(_get_cuts(summary).values())
    return bool(summary.linked_to) and (bool(others) or first != round(first, 2))


def _get_cuts(summary: ScoreSummary) -> dict[str, float]:
    return {skill: about.cut or 0.0 for skill, about in summary.skills.items()}
