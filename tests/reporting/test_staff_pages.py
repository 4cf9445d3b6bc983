import numpy as np
import pandas as pd
import pytest
from support.report_pages import extract_text, find_page, find_table_row, list_links
from support.report_results import SKILLS, build_students, publish_site, write_results

from masterymap.reporting import school, school_directory
from masterymap.reporting.advice import choose_reteach_skill
from masterymap.reporting.comparisons import ComparisonRow, find_significant_gaps
from masterymap.reporting.rates import RateEstimate, estimate_point_share, read_pooled_rates
from masterymap.reporting.results import AssessmentResults
from masterymap.reporting.skills import SkillText
from masterymap.storage import write_json


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    paths = write_results(tmp_path_factory.mktemp("staff"), build_students([45, 30, 30, 30], districts=2))
    publish_site(paths, languages=["en"])
    return paths


def read_roster(paths):
    return pd.read_csv(paths.reports / "schools/101000/roster.csv", dtype={"student_id": str})


def test_a_school_sees_its_pooled_rates_beside_its_own_districts(paths):
    rates = pd.read_parquet(paths.rates).query("skill == 's2'")
    own = rates.query("level == 'school' and school_id == '101000'").iloc[0]
    district = rates.query("level == 'district' and district_id == '900'").iloc[0]
    figures = (
        extract_text(find_table_row(find_page(paths, "school"), SKILLS[1][0]))
        .replace("▲ ", "")
        .replace("▼ ", "")
    )
    expected = [
        f"{r['rate']:.0%} {np.floor(100 * r['low']):.0f}–{np.ceil(100 * r['high']):.0f}"
        for r in (own, district)
    ]
    assert " ".join(expected) in figures


@pytest.mark.parametrize(
    ("kind", "keys"), [("school", ["school_group"]), ("class", ["class_id", "class_group"])]
)
def test_tutoring_groups_are_at_most_four_with_one_next_skill(paths, kind, keys):
    students = read_roster(paths)
    owed = students["next_skill"].notna() | (students["state_level"] == "did_not_meet")
    assert students[keys[-1]].notna().equals(owed)
    groups = students.groupby(keys)
    assert groups.size().max() == 4
    assert groups["next_skill"].nunique(dropna=False).max() == 1
    first = next(iter(groups))[1]
    file = find_page(paths, kind, school_id="101000", **{key: first[key].iloc[0] for key in keys[:-1]})
    assert all(name in extract_text(file).split("Group 1 ")[1].split("Group 2")[0] for name in first["name"])


def test_namesakes_are_told_apart_in_a_group(tmp_path):
    students = build_students([3]).assign(first_name=["José", "José", "Ana"], last_name="Ruiz")
    paths = write_results(tmp_path, students, form="level")
    publish_site(paths)
    groups = extract_text(find_page(paths, "school")).split("Group 1")[1].split("Find a student")[0]
    assert "José Ruiz (7000000)" in groups
    assert "José Ruiz (7000001)" in groups
    assert "7000002" not in groups


def test_the_luck_of_who_is_in_a_class_is_not_marked_as_a_difference(tmp_path):
    """Each class's share is known exactly, so no two intervals overlap; but all come from one population."""
    paths = write_results(tmp_path, build_students([20]), skills=1)
    shares = np.append(np.random.default_rng(1).binomial(20, 0.6, 500) / 20, 0.1)
    classes = pd.DataFrame(
        {"class_id": np.arange(501).astype(str), "rate": shares, "low": shares, "high": shares}
    )
    classes.assign(level="class", school_id="1", skill="s1", measure="mastery", n=20).to_parquet(paths.rates)
    found, whole = (
        read_pooled_rates(AssessmentResults(paths), "mastery"),
        RateEstimate(10_000, 0.6, 0.6, 0.6, 0.005),
    )
    marks = [found.get_row("class", "1", name)[0].compare_to(whole) for name in classes["class_id"]]
    assert np.count_nonzero(marks[:-1]) < 0.04 * 500
    assert marks[-1] == -1


def test_without_skill_calls_groups_are_by_level(tmp_path):
    paths = write_results(tmp_path, build_students([40], class_size=0), form="level")
    publish_site(paths, languages=["en"])
    levels = read_roster(paths).groupby("school_group")["percentile"].agg(["min", "max", "size"])
    assert levels["size"].sum() == 40
    assert levels["size"].max() <= 4
    assert (levels["max"].to_numpy()[:-1] <= levels["min"].to_numpy()[1:]).all()


def test_the_most_missed_question_comes_with_its_commonest_wrong_answer(paths):
    points, options = (pd.read_parquet(file).iloc[:45, 1:] for file in (paths.responses, paths.options))
    items = pd.read_parquet(paths.items).set_index("item_id").query("multiple_choice")
    item = points[items.index].mean().idxmin()
    wrong = options[item][points[item] == 0].value_counts()
    text = extract_text(find_table_row(find_page(paths, "school"), item))
    district = pd.read_parquet(paths.responses)[item][pd.read_parquet(paths.students)["district_id"] == "900"]
    own = f"{points[item].mean():.0%} 45 tested, {wrong['']} blank"
    assert f"{own} {district.mean():.0%} {wrong.index[0]} , chosen by {wrong.iloc[0]}" in text


def test_unusual_answers_are_noted_for_staff_alone(paths):
    assert read_roster(paths).dropna(subset="unusual_answers")["student_id"].sort_values().tolist() == [
        "7000005",
        "7000042",
    ]
    assert "7000005 ⚑" in extract_text(find_page(paths, "school"))
    assert "nusual" not in find_page(paths, "student", student_id="7000005").read_text("utf-8")


def build_skill(index, needs=()):
    return SkillText(index, str(index), str(index), "", "", "", frozenset(), needs, 5, False)


def build_rates(*shares):
    return [RateEstimate(30, share, share - 0.05, share + 0.05, 0.03) for share in shares]


def test_reteaching_starts_at_a_prerequisite_that_most_lack_and_admits_ties():
    skills = [build_skill(0), build_skill(1, (0,)), build_skill(2)]
    assert choose_reteach_skill(build_rates(0.9, 0.2, 0.25), skills) == (skills[1], None, [skills[2]], False)
    assert choose_reteach_skill(build_rates(0.4, 0.2, 0.7), skills) == (skills[0], skills[1], [], False)
    assert choose_reteach_skill(build_rates(0.9, 0.85, 0.9), skills).secure
    assert choose_reteach_skill([None] * 3, skills) is None


def test_chance_seldom_makes_a_gap_and_a_real_one_is_found():
    rng = np.random.default_rng(1)

    def draw_groups(gap):
        return {
            variable: [
                ComparisonRow(name, build_rates(*rng.normal(0.5 + gap * k, 0.03, 8)))
                for k, name in enumerate("ab")
            ]
            for variable in "uvwxyz"
        }

    assert np.mean([bool(find_significant_gaps(draw_groups(0), 8)) for _ in range(300)]) < 0.14
    assert {(gap.lower.name, gap.higher.name) for gap in find_significant_gaps(draw_groups(0.2), 8)} == {
        ("a", "b")
    }


@pytest.mark.parametrize("size", [5, 25, 200])
def test_intervals_for_shares_of_points_cover_nine_in_ten(size):
    rng = np.random.default_rng(size)
    unit = np.repeat(np.arange(2000), size)
    possible = rng.integers(6, 12, len(unit))
    _, _, low, high = estimate_point_share(
        rng.binomial(possible, rng.beta(3, 2, len(unit))), possible, unit, 2000
    ).T
    assert 0.87 < np.mean((low <= 0.6) & (high >= 0.6)) < 0.95


def test_change_is_shown_along_a_chain_of_links_and_nowhere_else(tmp_path):
    summaries = {
        "2023": {"calibration_id": "other"},
        "2024": {"calibration_id": "first"},
        "2025": {"calibration_id": "second", "linked_to": "first"},
        "2026": {"calibration_id": "third", "linked_to": "second"},
    }
    years = {
        y: write_results(tmp_path / y, build_students([9]), seed=int(y), summary=s)
        for y, s in summaries.items()
    }
    earlier = {f"Spring {year}": tmp_path / year for year in ("2022", "2023", "2024", "2025")}
    publish_site(years["2026"], earlier=earlier)
    file = find_page(years["2026"], "school")
    for year in ("2024", "2025"):
        rate = pd.read_parquet(years[year].rates).query("level == 'school'")["rate"].iloc[0]
        assert extract_text(find_table_row(file, f"Spring {year}")).startswith(f"Spring {year} 9 {rate:.0%}")
    assert "Not compared with Spring 2022: it has no results." in extract_text(file)
    assert "Not compared with Spring 2023: they were calibrated separately" in extract_text(file)
    publish_site(years["2024"], earlier={"Spring 2023": tmp_path / "2023"})
    assert "Change is not shown. Not compared with Spring 2023" in extract_text(
        find_page(years["2024"], "school")
    )


def test_a_school_too_large_for_one_page_is_printed_in_volumes(tmp_path, monkeypatch):
    for module in (school_directory, school):
        monkeypatch.setattr(module, "MAX_LISTED_STUDENTS", 10)
    paths = write_results(tmp_path, build_students([25], class_size=0))
    publish_site(paths, languages=["en"])
    file = find_page(paths, "school")
    printed = [file.parent / link for link in list_links(file) if link.startswith("print")]
    assert [volume.read_text("utf-8").count("<article>") for volume in printed] == [10, 10, 5]
    assert "too many students to list" in extract_text(file)
    assert len(read_roster(paths)) == 25


@pytest.mark.parametrize(
    ("summary", "link", "expected"),
    [
        ({"frozen": True}, None, "this test is on the scale of an earlier calibration"),
        ({}, {"to": "old", "linked": False, "reason": "4 anchors drifted"}, "failed. 4 anchors drifted."),
        ({}, None, "this test is not linked to an earlier one"),
    ],
)
def test_the_reason_for_no_comparison_is_the_true_one(tmp_path, summary, link, expected):
    paths = write_results(tmp_path, build_students([9]), summary=summary)
    write_json({"link": link}, paths.fit("fusion").summary)
    publish_site(paths, languages=["en"])
    assert expected in extract_text(find_page(paths, "school"))


def test_tests_that_share_a_calibration_are_compared_unless_their_lines_differ(tmp_path):
    for name, cut_source in (("fall", "fixed"), ("winter", "meets"), ("spring", "fixed")):
        paths = write_results(tmp_path / name, build_students([9]), cut_source=cut_source)
    publish_site(paths, earlier={name: tmp_path / name for name in ("fall", "winter")}, languages=["en"])
    assert "%" in find_table_row(find_page(paths, "school"), "fall")
    assert "Not compared with winter: the two tests are on one scale, but" in extract_text(
        find_page(paths, "school")
    )


@pytest.mark.parametrize(("cut", "is_compared"), [(0.6, False), (0.6412, True)])
def test_a_linked_form_is_compared_only_where_its_cut_was_carried_through_the_link(
    tmp_path, cut, is_compared
):
    write_results(tmp_path / "2025", build_students([9]), cut_source="fixed", skills=1)
    skills = {"s1": {"prevalence": 0.5, "cut": cut}}
    summary = {"calibration_id": "new", "linked_to": "5eed0123abcd", "skills": skills}
    paths = write_results(
        tmp_path / "2026", build_students([9]), cut_source="fixed", skills=1, summary=summary
    )
    publish_site(paths, earlier={"2025": tmp_path / "2025"}, languages=["en"])
    assert ("Not compared with 2025" not in extract_text(find_page(paths, "school"))) == is_compared
