"""The combined site: who is in which directory, and what each page says."""

import csv
import re
import zipfile

import pandas as pd
from support.combined_results import Administration, build_roster, combine, write_assessment
from support.report_pages import extract_text, find_page, list_links, read_files, read_manifest


def read_handout(agency, student_id, language="en"):
    return extract_text(find_page(agency.paths, "student", language, student_id=student_id))


def test_each_student_has_one_handout_per_language_at_the_latest_school(agency):
    handouts = read_manifest(agency.paths).query("kind == 'student'")
    assert sorted(handouts["student_id"]) == sorted([*agency.students.index] * 2)
    expected = agency.students["school_id"].to_dict() | {agency.mover: "101002"}
    assert dict(zip(handouts["student_id"], handouts["school_id"], strict=True)) == expected


def test_school_directory_names_only_its_own_students_and_links_stay_inside(agency):
    schools = read_manifest(agency.paths).query("kind == 'student'").set_index("student_id")["school_id"]
    for name, content in read_files(agency.paths.reports).items():
        if name.endswith((".html", ".csv")):
            named = {match.decode() for match in re.findall(rb"4[0-9]{9}", content)}
            assert set(schools[list(named)]) <= set(
                name.split("/")[1:2] if name.startswith("schools/") else []
            )
        if name.startswith("schools/") and name.endswith(".html"):
            assert not [link for link in list_links(agency.paths.reports / name) if ".." in link]


def test_handout_has_every_subject_with_progress_or_the_reason_why_not(agency):
    growth = pd.read_parquet(agency.paths.growth).query("change_low > 0.02").iloc[0]
    text = read_handout(agency, growth["student_id"])
    change, low, high = (round(100 * growth[name]) for name in ("change", "change_low", "change_high"))
    assert f"Up about {change} (likely {low} to {high})" in text
    assert "We cannot show growth in each skill since “Reading 2025”, because one test may be harder" in text
    for name, assessment in agency.assessments.items():
        points = pd.read_parquet(assessment.paths.student_scores).set_index("student_id")["points"]
        if name != "quiz":
            assert re.search(rf"{assessment.title} \w+ 20\d\d {points[growth['student_id']]} of 30", text)
    history = pd.read_parquet(agency.paths.history).set_index(["student_id", "assessment", "skill"])
    low, high = (
        100 * history.loc[growth["student_id"], "reading-2026", "s2"][name]
        for name in ("expected_low", "expected_high")
    )
    assert f"{low:.0f}% to {high:.0f}%" in text
    spanish = read_handout(agency, growth["student_id"], "es")
    assert all(
        words in spanish
        for words in ("Matemáticas", "Valor posicional", "Prueba reading-2026", "abril de 2026")
    )


def test_handout_gives_points_by_standard(agency):
    standards = pd.read_parquet(agency.assessments["reading-2026"].paths.standard_scores)
    text = read_handout(agency, agency.mover).partition("Reading 2026")[2].replace("★", "")
    for row in standards[standards["student_id"] == agency.mover].itertuples():
        assert f"{row.standard}: {row.points}/{row.points_possible}" in text


def test_untested_student_is_listed_as_such(agency):
    assert "Math Spring 2026 April 2026 Not tested" in read_handout(agency, agency.absentee)
    pages = read_manifest(agency.paths).query("school_id == '101000' and kind in ('school', 'class')")
    texts = [extract_text(agency.paths.reports / path) for path in pages["path"]]
    assert sum(bool(re.search(f"{agency.absentee} (4 )?– Not tested: absent", text)) for text in texts) == 2


def test_roster_marks_tutoring_from_the_latest_state_result(agency):
    with (agency.paths.reports / "schools/101000/roster.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["student_id"] != agency.leaver]
    owed = [row for row in rows if row["owed_tutoring"]]
    assert (
        owed
        == [r for r in rows if r["state_level"] == "did_not_meet" and r["assessment"] != "reading-2025"]
        != []
    )
    assert "'=SUM(A1)" in {row["last_name"] for row in rows}


def test_change_is_shown_at_every_level(agency):
    def read_mean_change(kind, **keys):
        text = extract_text(find_page(agency.paths, kind, **keys))
        assert "with “Reading 2025”, because they were calibrated separately" in text or kind == "class"
        return int(
            re.search(r"Took both (?:District: average change )?Place value ([+−]?\d+)", text)[1].replace(
                "−", "-"
            )
        )

    assert abs(read_mean_change("school", school_id="101000") - 29) <= 5
    assert abs(read_mean_change("school", school_id="101001")) <= 5
    assert abs(read_mean_change("district", district_id="900") - 29 * 87 / 161) <= 4
    assert abs(read_mean_change("index") - 29 * 87 / 361) <= 3
    classes = read_manifest(agency.paths).query("kind == 'class' and school_id == '101000'")
    texts = [extract_text(agency.paths.reports / path) for path in classes["path"]]
    assert sum("Change since Math Fall 2025" in text for text in texts) == 5


def test_state_rates_and_gaps_are_each_districts_own(agency):
    students = pd.read_parquet(agency.assessments["reading-2026"].paths.students).query(
        "district_id == '901'"
    )
    rates = [
        students["state_level"].isin(levels).mean()
        for levels in (["approaches", "meets", "masters"], ["meets", "masters"], ["masters"])
    ]
    text = extract_text(find_page(agency.paths, "district", district_id="901"))
    percents = " ".join(f"{rate:.0%}" for rate in rates)
    assert f"Reading 2026 2026-04-10 200 {percents} {students['scale_score'].mean():.0f}" in text
    assert f"Female {(students['sex'] == 'Female').sum()} " in text


def test_print_file_uses_each_home_language(agency):
    markup = (agency.paths.reports / "schools/101001/print-home.html").read_text("utf-8")
    printed = dict(
        reversed(pair) for pair in re.findall(r'<article lang="(\w+)".*?(4[0-9]{9})', markup, re.DOTALL)
    )
    home_languages = agency.students.query("school_id == '101001'")["home_language"]
    assert printed == home_languages.replace("vi", "en").to_dict()


def test_markup_in_a_name_stays_text(agency):
    files = read_files(agency.paths.reports)
    assert not any(b"<b>Eve" in content for name, content in files.items() if name.endswith(".html"))
    assert "<b>Eve</b> =SUM(A1)" in read_handout(agency, agency.students.index[5])


def test_site_does_not_depend_on_the_number_of_shards(agency, tmp_path):
    paths = combine(tmp_path, list(agency.assessments.values()), shards=1)
    assert read_files(paths.reports) == read_files(agency.paths.reports)


def test_removed_student_disappears_from_a_zipped_single_assessment(tmp_path):
    students = build_roster([12, 9])
    for edition, own in (("first", students), ("second", students[1:])):
        assessment = write_assessment(tmp_path, Administration("quiz", form=None), own)
        paths = combine(tmp_path / "combined", [assessment], edition=edition, zip=True)
    contents = [pd.read_parquet(path).to_csv().encode() for path in paths.directory.rglob("*.parquet")]
    contents += read_files(paths.directory).values()
    for path in paths.directory.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            contents += map(archive.read, archive.namelist())
    removed, kept = (student_id.encode() for student_id in students["student_id"][:2])
    assert not any(removed in content for content in contents)
    assert any(kept in content for content in contents)
    handouts = read_manifest(paths).query("kind == 'student'").set_index("student_id")["language"]
    assert (
        handouts.to_dict()
        == students[1:].set_index("student_id")["home_language"].replace("vi", "en").to_dict()
    )


def test_schools_without_results_or_without_present_students_under_a_theme(tmp_path):
    theme = tmp_path / "theme/templates"
    theme.mkdir(parents=True)
    blocks = "{% block styles %}{% endblock %}{% block body %}{% block content %}{% endblock %}{% endblock %}"
    (theme / "base.html").write_text("{{ title }} by the theme" + blocks)
    before = build_roster([6, 6, 2], districts=3)
    absent = before["school_id"] == "101002"
    after = before[~absent].assign(
        **before.loc[6, ["school_id", "school_name", "district_id", "district_name"]]
    )
    years = {"2025": before.assign(score_code=absent.map({True: "A", False: "S"})), "2026": after}
    assessments = [
        write_assessment(tmp_path, Administration(year, "art", f"{year}-05-01", None), students)
        for year, students in years.items()
    ]
    paths = combine(tmp_path / "combined", assessments, theme=theme.parent)
    assert set(read_manifest(paths).query("kind == 'student'")["school_id"]) == {"101001"}
    assert "has a later record at another school" in extract_text(
        find_page(paths, "school", school_id="101000")
    )
    assert extract_text(find_page(paths, "school", school_id="101002")).count("Not tested: absent") == 2
    assert "by the theme" in extract_text(find_page(paths, "student"))
