"""Lists the assessments in a set of state files, for `masterymap init`."""

import datetime
from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from masterymap.config.inputs import InputSettings
from masterymap.io.files import InputSource
from masterymap.io.headers import to_snake_case
from masterymap.io.records import ExclusionReason, get_reason_code
from masterymap.io.state.categories import describe_categories
from masterymap.io.state.identity import AdministrationKey, StateTest
from masterymap.io.state.items import describe_items
from masterymap.io.state.scan import DAMAGED, StateFileScan, scan_files
from masterymap.io.state.selection import count_results, pool_languages


@dataclass(frozen=True)
class StateAssessment:
    """One form at one administration, in every language that shares it."""

    name: str
    title: str
    title_es: str
    subject: str
    date: datetime.date | None
    select: dict[str, str]
    student_count: int
    source_names: set[str]
    items: pd.DataFrame
    skills: pd.DataFrame
    """As `describe_categories`."""


@dataclass(frozen=True)
class StateFileSurvey:
    assessments: list[StateAssessment]
    warnings: list[str]


def survey_state_files(sources: list[InputSource], inputs: InputSettings) -> StateFileSurvey:
    """Return the assessments in `sources`, oldest first. `inputs` supplies `layout` and `encoding`."""
    scan = scan_files(sources, inputs, decode=False)
    counts, tests = count_results(scan), list(scan.tests)
    source_names: dict[AdministrationKey, set[str]] = defaultdict(set)
    without_items: Counter[str] = Counter()
    for (code, source, reason), count in scan.table.groupby(["test", "source", "reason"]).size().items():
        if code != DAMAGED:
            source_names[tests[code].key].add(source)
            if reason == get_reason_code(ExclusionReason.NO_ITEM_DATA):
                without_items[tests[code].format_title()] += count
    groups = pool_languages(list(counts))
    groups.sort(key=lambda g: (g[0].year, *g[0].key, g[0].language, -counts[g[0]], g[0].form.name))
    form_counts = Counter((test.key, test.language) for test in counts)
    assessments = [
        _describe_assessment(
            scan,
            group,
            has_other_forms=any(form_counts[test.key, test.language] > 1 for test in group),
            student_count=sum(counts[test] for test in group),
            source_names=source_names[group[0].key],
        )
        for group in groups
    ]
    warnings = [
        f"{count:,} results in {title} have no item data, and get no page."
        for title, count in without_items.items()
    ]
    return StateFileSurvey(assessments, scan.warnings + warnings)


def _describe_assessment(
    scan: StateFileScan,
    tests: list[StateTest],
    has_other_forms: bool,
    student_count: int,
    source_names: set[str],
) -> StateAssessment:
    test = tests[0]
    form = test.form.name if has_other_forms else ""
    select = {
        "subject": test.subject,
        "grade": test.grade,
        "language": test.language if len(tests) == 1 else "all",
        "administration": test.administration,
        "form": form,
    }
    # The spring administration is the usual one, so its name is only the year: math-g3-2026.
    period = to_snake_case(test.format_period()).replace("spring_", "")
    parts = [
        test.subject,
        test.grade and f"g{test.grade}",
        period,
        test.language.replace("english", ""),
        form,
    ]
    dates = scan.dates.get(test.key)
    return StateAssessment(
        name=to_snake_case(" ".join(parts)).replace("_", "-")[:80] or "test",
        title=test.format_title() + f", form {form}" * has_other_forms,
        title_es=test.format_title("es") + f", versión {form}" * has_other_forms,
        subject=test.subject,
        date=max(sorted(dates), key=dates.__getitem__) if dates else test.date,
        select={key: value for key, value in select.items() if value},
        student_count=student_count,
        source_names=source_names,
        items=describe_items(test, test.key in scan.with_essay),
        skills=describe_categories(test),
    )
