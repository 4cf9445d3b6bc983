import re

import pandas as pd
import pytest
import yaml
from support.report_pages import extract_text, find_page
from support.report_results import SKILLS, build_students, publish_site, update_rows, write_results

from masterymap.reporting.classifications import describe_classification
from masterymap.reporting.environment import BUILT_IN_THEME

CALLS = {
    "mastered": "Shows this skill",
    "not_yet": "Still learning",
    "unclear": "Not enough evidence",
    "not_tested": "Not tested",
}


def list_skill_blocks(file):
    return [
        extract_text(block)
        for block in re.split('<li class="teks">|<section><h2>', file.read_text("utf-8"))[0].split(
            "<li><div>"
        )[1:]
    ]


def test_every_page_says_what_the_results_say(tmp_path):
    paths = write_results(tmp_path, build_students([25, 15]), items=16, missing=0.5)
    manifest = publish_site(paths, shards=2, languages=["en"])
    scores = pd.read_parquet(paths.skill_scores)
    totals = pd.read_parquet(paths.student_scores).set_index("student_id")
    answers = pd.read_parquet(paths.responses).set_index("student_id")
    options = pd.read_parquet(paths.options).set_index("student_id")
    assert set(scores["status"]) == set(CALLS)
    for student, path in manifest[manifest["kind"] == "student"][["student_id", "path"]].to_numpy():
        text, total = extract_text(paths.reports / path), totals.loc[student]
        assert f"Overall result {total['points']} of {total['points_possible']} points" in text
        assert "Calibration 5eed0123abcd" in text
        if pd.notna(total["next_skill"]):
            assert f"What to work on next {SKILLS[int(total['next_skill'][1]) - 1][0]}" in text
        statuses = scores["status"][scores["student_id"] == student]
        for skill, (block, status) in enumerate(
            zip(list_skill_blocks(paths.reports / path), statuses, strict=True)
        ):
            assert [call for call in CALLS.values() if call in block] == [CALLS[status]]
            seen = answers.loc[student].iloc[skill::4].dropna()
            chips = re.findall(r"(\d+) ([✓◐✗]|blank)(?: ([A-D])\b)?", block)
            assert chips == [
                format_chip(item, points, options.loc[student, item]) for item, points in seen.items()
            ]


def format_chip(item, points, option):
    most = 1 + ((int(item) - 1) % 7 == 3)
    if points:
        return item, "✓" if points == most else "◐", ""
    return (item, "blank", "") if option == "" else (item, "✗", option if most == 1 else "")


@pytest.mark.parametrize(
    ("form", "why"), [("level", "skill results follow the overall result"), ("points", "Too few students")]
)
def test_without_a_reason_to_trust_skills_no_page_or_roster_makes_a_call(tmp_path, form, why):
    paths = write_results(tmp_path, build_students([30]), form=form)
    manifest = publish_site(paths, languages=["en"])
    for path in [*manifest["path"], "schools/101000/roster.csv"]:
        text = extract_text(paths.reports / path).lower()
        for call in ("shows this skill", "still learning", "not enough evidence", "next skill", "next_skill"):
            assert call not in text, path
    text = extract_text(find_page(paths, "student"))
    assert why in text
    assert len(re.findall(r"\d+ of \d+ points", text)) == 5
    assert ("out of 100 students" in text) == (form == "level")


@pytest.mark.parametrize("separated", [True, False])
def test_nobody_is_called_slow_unless_the_times_tell(tmp_path, separated):
    about = {f"s{k}": {"prevalence": 0.5, "fluency_separated": separated} for k in range(1, 5)}
    paths = write_results(tmp_path, build_students([90]), timed=True, summary={"skills": about})
    publish_site(paths)
    school = paths.reports / "schools/101000"
    assert ("takes more time" in extract_text(school / "print-en.html")) == separated
    assert ("will build speed" in extract_text(school / "print-en.html")) == separated
    assert ("Accurate but slow" in extract_text(school / "index.html")) == separated
    assert ("also work quickly" in extract_text(find_page(paths, "district"))) == separated
    assert ("slow" in (school / "roster.csv").read_text("utf-8")) == separated
    assert ("do not tell slow from fluent" in extract_text(school / "index.html")) != separated


@pytest.mark.parametrize(
    ("status", "disagrees", "enough", "sureness", "caution"),
    [
        ("mastered", False, True, 3, None),
        ("mastered", False, False, 2, "few_questions"),
        ("mastered", True, True, 2, "other_answers"),
        ("not_yet", True, True, 2, "other_answers"),
        ("unclear", False, True, 1, None),
    ],
)
def test_very_sure_needs_enough_questions_that_agree(status, disagrees, enough, sureness, caution):
    call = describe_classification(status, True, enough, disagrees)
    assert (call.sureness, call.caution) == (sureness, caution)


def test_the_spanish_page_is_spanish_and_marks_what_is_not(tmp_path):
    paths = write_results(tmp_path, build_students([6]))
    table = pd.read_csv(tmp_path / "skills.csv")
    table.drop(columns="description_es").to_csv(tmp_path / "skills.csv", index=False)
    publish_site(paths)
    markup = find_page(paths, "student", "es").read_text("utf-8")
    assert '<html lang="es"' in markup
    assert "<h3>Valor posicional</h3>" in markup
    assert '<span lang="en">I can explain' in markup


def test_both_languages_have_the_same_phrases_with_the_same_blanks():
    english, spanish = (
        yaml.safe_load((BUILT_IN_THEME / f"wording/{tag}.yaml").read_bytes()) for tag in ("en", "es")
    )
    assert {key: sorted(re.findall(r"\{\w+\}", text)) for key, text in english.items()} == {
        key: sorted(re.findall(r"\{\w+\}", text)) for key, text in spanish.items()
    }


def test_the_english_reads_at_sixth_grade_or_below():
    phrases = yaml.safe_load((BUILT_IN_THEME / "wording/en.yaml").read_bytes()).values()
    prose = " ".join(phrase for phrase in phrases if phrase.endswith((".", "?"))).lower()
    tokens = re.findall(r"[a-z’]+", prose)
    syllables = sum(max(1, len(re.findall("[aeiouy]+", token.removesuffix("e")))) for token in tokens)
    flesch_kincaid = (
        0.39 * len(tokens) / len(re.findall(r"[.?]", prose)) + 11.8 * syllables / len(tokens) - 15.59
    )
    assert flesch_kincaid <= 6


def test_only_an_id_and_a_school_are_needed(tmp_path):
    paths = write_results(tmp_path, build_students([7], class_size=0)[["student_id", "school_id"]], skills=1)
    pd.read_parquet(paths.students)[["student_id", "school_id"]].to_parquet(paths.students)
    manifest = publish_site(paths)
    assert (manifest["kind"] == "student").sum() == 14
    assert "Student 7000000 School 101000 Overall result" in extract_text(find_page(paths, "student"))
    assert "State level" not in extract_text(find_page(paths, "student"))


def test_a_numbered_school_and_the_title_are_translated(tmp_path):
    students = build_students([6]).assign(school_id="1").drop(columns="school_name")
    paths = write_results(tmp_path, students, essay=True)
    publish_site(paths, title="Grade 3 Reading", title_es="Lectura de 3.er grado")
    for file in (find_page(paths, "student", "es"), paths.reports / "schools/1/print-es.html"):
        text = extract_text(file)
        assert "Escuela 1" in text
        assert "Lectura de 3.er grado" in text
        assert not re.search(r"School|Grade|Essay|\bthe\b", text)


@pytest.mark.parametrize(
    ("cut_source", "line", "meaning"),
    [
        ("meets", 60, "a student at the state’s Meets Grade Level"),
        ("fixed", 60, "a set share of the points"),
        (None, 56, "halfway between what students with and without the skill earn"),
    ],
)
def test_each_skill_stands_against_a_named_line(tmp_path, cut_source, line, meaning):
    paths = write_results(tmp_path, build_students([30]), cut_source=cut_source)
    manifest = publish_site(paths, languages=["en"])
    scores = pd.read_parquet(paths.skill_scores)
    assert set(scores["relative"].dropna()) == {"strength", "weakness"}
    for student, path in manifest[manifest["kind"] == "student"][["student_id", "path"]].to_numpy():
        file = paths.reports / path
        assert meaning in extract_text(file)
        assert ("not the state’s standard" in extract_text(file)) == (cut_source != "meets")
        own = scores[scores["student_id"] == student].fillna({"relative": ""}).itertuples()
        for block, score in zip(list_skill_blocks(file), own, strict=True):
            share, low, high = (
                round(100 * v) for v in (score.expected_share, score.expected_low, score.expected_high)
            )
            assert f"About {share}%, likely {low} to {high}%. Line: {line}%." in block
            assert f"--p:{share};--a:{low};--b:{high};--r:{line}" in file.read_text("utf-8")
            assert ("A strength" in block) == (score.relative == "strength")
            assert ("A weak spot" in block) == (score.relative == "weakness")


def test_skills_that_move_together_keep_their_statuses_and_say_so(tmp_path):
    paths = write_results(tmp_path, build_students([12]), cut_source="meets", move_together=True)
    publish_site(paths, languages=["en"])
    text = extract_text(paths.reports / "schools/101000/print-en.html")
    assert text.count("the skills move together") == text.count("out of 100 students") == 12
    assert "Shows this skill" in text
    assert "A strength" not in text
    assert "the skills move together" in extract_text(find_page(paths, "school"))


def test_blanks_are_counted_and_support_no_certainty(tmp_path):
    paths = write_results(tmp_path, build_students([6]), items=16, blanks=0)
    # The student answers two questions of each skill but the last, all correctly, and leaves the rest.
    answered = [1, 2, 3, 5, 6, 7]
    update_rows(paths.responses, "7000000", **{str(item): int(item in answered) for item in range(1, 17)})
    update_rows(paths.blanks, "7000000", **{str(item): item not in answered for item in range(1, 17)})
    update_rows(paths.student_scores, "7000000", blanks=10, next_skill=None)
    update_rows(
        paths.skill_scores,
        "7000000",
        blanks=[2, 2, 2, 4],
        points=[2, 2, 2, 0],
        status="not_yet",
        p_mastery=0.01,
    )
    publish_site(paths, languages=["en"])
    file = find_page(paths, "student", student_id="7000000")
    text, blocks = extract_text(file), list_skill_blocks(file)
    assert "Your child left 10 of 16 questions blank." in text
    assert "With so many blanks" in text
    assert "very sure" not in text
    assert "would likely average" not in text
    assert "1 ✓ 5 ✓ 9 blank 13 blank" in blocks[0]
    assert [re.findall(r"Left blank: (\d)", block) for block in blocks] == [["2"], ["2"], ["2"], ["4"]]
    assert not any("✗" in block for block in blocks)
    assert "About" not in blocks[3]
    assert "10 blank" in extract_text(find_page(paths, "school"))


@pytest.fixture(scope="module")
def timed_sheets(tmp_path_factory):
    """The text of each sheet of a timed test whose skills table has a next step for one skill only."""
    paths = write_results(tmp_path_factory.mktemp("timed"), build_students([150]), timed=True, skills=3)
    (paths.directory / "skills.csv").write_text("skill,name,next_step\ns1,Adding,Count coins.\ns2,Shapes,\n")
    update_rows(paths.student_scores, "7000001", next_skill=None, rapid_guesses=9, rapid_guessing=True)
    update_rows(paths.skill_scores, "7000001", status="not_yet", fluency=None)
    for student, level in (("7000002", "did_not_meet"), ("7000003", "meets")):
        update_rows(paths.student_scores, student, next_skill=None)
        update_rows(paths.skill_scores, student, status="mastered", fluency="fluent")
        update_rows(paths.students, student, state_level=level)
    publish_site(paths, languages=["en"])
    return {file.name[:7]: extract_text(file) for file in paths.reports.glob("schools/*/students/*")}


def test_no_page_contradicts_itself(timed_sheets):
    for text in timed_sheets.values():
        if "shows every skill" in text:
            assert not re.search(
                "practice first|Still learning|Not enough evidence|needs a lot of help", text
            )
        if "challenged next" in text:
            assert "Still learning" not in text
    assert "does not point to one next skill" in timed_sheets["7000001"]
    assert "room to grow" in timed_sheets["7000002"]
    assert "shows every skill" in timed_sheets["7000003"]


def test_every_page_has_something_to_do_and_a_slow_skill_keeps_its_tip(timed_sheets):
    steps = [
        text.split("What to work on next ")[1].split("Skill by skill")[0] for text in timed_sheets.values()
    ]
    assert all(re.search(r"To practice: \w|At home, \w", step) for step in steps)
    slow = [step for step in steps if step.startswith("Adding Your child knows how")]
    assert slow
    assert all("To practice: Count coins." in step for step in slow)


def test_speed_is_relative_to_the_students_own_pace(timed_sheets):
    claims = re.findall(r"(?:Quick, too|takes more time|takes longer)[^.]*", " ".join(timed_sheets.values()))
    assert len(claims) > 100
    assert all(re.search("own (usual )?pace", claim) for claim in claims)
    assert [student for student, text in timed_sheets.items() if "9 questions too fast" in text] == [
        "7000001"
    ]


def test_the_essay_standards_and_fractional_points_are_shown(tmp_path):
    paths = write_results(tmp_path, build_students([6]), items=8, standards=2, essay=True, blanks=0)
    update_rows(
        paths.responses, "7000000", **{"1": 1, "2": 1, "3": 0, "4": 2, "5": 0, "6": 0, "7": 1, "8": 4}
    )
    pd.read_parquet(paths.credit).assign(**{"1": 0.5}).to_parquet(paths.credit)
    pd.read_parquet(paths.student_scores).assign(points=8.5).to_parquet(paths.student_scores)
    pd.read_parquet(paths.students).assign(raw_score=11, raw_possible=52).to_parquet(paths.students)
    publish_site(paths, languages=["en"])
    text = extract_text(find_page(paths, "student", student_id="7000000"))
    for expected in ("8.5 of 18 points", "1 ◐ 0.5/1", "Essay: 4 of 10 points.", "total is 11 of 52 points"):
        assert expected in text
    assert "3.4(A)★ 1.5/4 3.4(B) 7/14" in text
