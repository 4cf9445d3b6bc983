"""history.parquet, growth.parquet and comparisons.json: order, subjects and scales."""

import datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd

from masterymap.longitudinal.pairs import list_compared_pairs
from masterymap.longitudinal.scales import Scale, compare_scales, connect_scales
from masterymap.longitudinal.timeline import build_timeline
from masterymap.paths import CombinedPaths
from masterymap.stages.combined_history import run_combined_history
from masterymap.stages.combined_match import run_combined_match
from masterymap.storage import read_json


def estimate(directory, assessments):
    paths = CombinedPaths(directory)
    run_combined_match(paths, assessments)
    run_combined_history(paths, assessments)
    return pd.read_parquet(paths.history), pd.read_parquet(paths.growth)


def test_history_has_a_row_for_each_result_and_skill(agency):
    history = pd.read_parquet(agency.paths.history)
    assert list(history) == [
        *("student_id", "subject", "assessment", "date", "skill"),
        *("expected_share", "expected_low", "expected_high", "relative"),
    ]
    assert set(history["student_id"]) == set(agency.students.index)
    assert history.groupby("assessment")[["subject", "date"]].first().loc["math-spring-2026"].tolist() == [
        "math",
        "2026-04-20",
    ]
    widths = (history["expected_high"] - history["expected_low"]).groupby(history["assessment"]).mean()
    assert widths["reading-2026"] < 0.95 * widths["reading-2025"]
    assert np.isnan(widths["quiz"])


def test_later_assessments_leave_earlier_rows_unchanged(agency, tmp_path):
    names = ["reading-2025", "math-fall-2025"]
    earlier, growth = estimate(tmp_path, [agency.assessments[name] for name in names])
    history = pd.read_parquet(agency.paths.history)
    pd.testing.assert_frame_equal(earlier, history[history["assessment"].isin(names)].reset_index(drop=True))
    assert growth.empty


def test_growth_is_reported_only_on_one_scale(agency):
    growth = pd.read_parquet(agency.paths.growth)
    assert set(zip(growth["from_assessment"], growth["to_assessment"], strict=True)) == {
        ("math-fall-2025", "math-spring-2026")
    }
    assert set(agency.students.index) - set(growth["student_id"]) == {agency.leaver, agency.absentee}
    gained = (growth["student_id"].map(agency.students["school_id"]) == "101000") & (growth["skill"] == "s1")
    assert growth["change"][gained].mean() > 0.1 > 2 * abs(growth["change"][~gained].mean())
    mismatches = {one["to_assessment"]: one["mismatch"] for one in read_json(agency.paths.comparisons)}
    assert mismatches == {"math-spring-2026": None, "reading-2026": "not_linked"}


def test_assessments_on_one_scale_need_neither_subject_nor_date(agency, tmp_path):
    names = ["math-fall-2025", "math-spring-2026", "reading-2026"]
    history, growth = estimate(
        tmp_path, [agency.assessments[n]._replace(subject=None, date=None) for n in names]
    )
    assert history.groupby("assessment")["subject"].first().tolist() == [names[0], names[0], names[2]]
    assert growth[["from_assessment", "to_assessment"]].drop_duplicates().to_numpy().tolist() == [names[:2]]


def test_an_undated_assessment_is_not_the_history_of_a_dated_one(agency):
    undated, dated = (
        agency.assessments["reading-2026"]._replace(date=None),
        agency.assessments["reading-2025"],
    )
    first, second = build_timeline([dated, undated])
    assert first.subject == second.subject
    assert first.series != second.series


def test_each_student_is_paired_with_the_previous_result_on_the_scale():
    def build_entry(name, month, scale):
        step = datetime.date(2026, month, 1).toordinal()
        return SimpleNamespace(name=name, series="math", step=step, scale=Scale(frozenset(scale)))

    timeline = [
        build_entry(*row)
        for row in [("a", 1, "x"), ("b", 2, "x"), ("c", 3, "y"), ("d", 4, "x"), ("e", 4, "x")]
    ]
    students = {"a": [0, 1], "b": [0], "c": [0, 1], "d": [0, 1], "e": [0]}
    pairs = list_compared_pairs(timeline, {name: np.array(own) for name, own in students.items()}, [])
    assert [(pair.earlier.name + pair.later.name, pair.students.tolist()) for pair in pairs] == [
        *[("ab", [0]), ("ac", [1]), ("bc", [0])],
        *[("ad", [1]), ("bd", [0]), ("be", [0])],
    ]


def test_scale_mismatch_gives_the_true_reason():
    skills = frozenset("ab")
    first, second, third = (Scale(frozenset(ids), skills=skills) for ids in ("1", "21", "32"))
    assert compare_scales(first, third).kind == "not_linked"
    assert compare_scales(*connect_scales([first, third, second])[:2]) is None
    drifted = Scale(
        frozenset("4"), skills=skills, failed_link_target="1", failed_link_reason="anchors drifted"
    )
    assert compare_scales(first, drifted) == (
        "link_failed",
        "the link between them failed: anchors drifted",
    )
    assert compare_scales(first, Scale(frozenset("5"), skills=frozenset("c"))).kind == "different_skills"
    assert compare_scales(Scale(uncalibrated_reason="too few"), first).kind == "not_calibrated"
