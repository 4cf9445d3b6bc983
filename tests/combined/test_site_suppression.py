"""No figure outside a school describes, alone or by subtraction, fewer than `min_group` students."""

import re

import numpy as np
import pandas as pd
import pytest
from support.combined_results import Administration, build_roster, combine, write_assessment
from support.report_pages import extract_text, read_manifest

MIN_GROUP = 5


def list_published_sets(paths, students, taken):
    """Return an indicator vector for each row of the front and district pages that prints a figure.

    `taken` holds, by test title, True for each of `students` who took that test.
    """
    published = {}
    for page in read_manifest(paths).query("kind in ('index', 'district')").itertuples():
        scope = (students["district_id"] == page.district_id) | (page.kind == "index")
        title = earlier_title = None
        markup = (paths.reports / page.path).read_text("utf-8")
        for tag, content in re.findall(
            r"<(h3|h4|tr)[^>]*>(.*?)(?=</h[34]>|<tr|</tbody>|</thead>)", markup, re.DOTALL
        ):
            heading, _, cells = content.partition("<td")
            name = extract_text(heading)
            if tag == "h3":
                title = name
            elif tag == "h4":
                earlier_title = name.removeprefix("Change since ") if name.startswith("Change") else None
            elif re.search(r"[0-9]%|<b>", cells):
                tests = (name,) if name in taken else (title, earlier_title or title)
                members = scope & taken[tests[0]] & taken[tests[-1]]
                for column in ("school_name", "district_name", "sex"):
                    if label := next(
                        (value for value in set(students[column]) if name.startswith(value)), None
                    ):
                        members &= students[column] == label
                published.setdefault(frozenset(tests), []).append(members.to_numpy(float))
    return published


def is_recoverable(known, target):
    coefficients = np.linalg.lstsq(known.T, target, rcond=None)[0]
    return np.allclose(known.T @ coefficients, target)


@pytest.mark.parametrize("seed", range(3))
def test_no_small_school_can_be_recovered_from_all_pages_together(seed, tmp_path):
    rng = np.random.default_rng(seed)
    sizes = [*rng.integers(1, MIN_GROUP, 2), *rng.choice([6, 8, 60, 70], 5)]
    students = build_roster(rng.permutation(sizes), districts=1 + seed % 3, seed=seed)
    students = students.drop(columns="emergent_bilingual")
    taken, assessments = {}, []
    for index, subject in enumerate(("math", "math", "reading")):
        is_present = pd.Series(rng.random(len(students)) < 0.85)
        administration = Administration(f"test-{index}", subject, f"202{index}-05-01", has_state_levels=True)
        assessments.append(write_assessment(tmp_path, administration, students[is_present], seed + index))
        taken[assessments[-1].title] = is_present
    published = list_published_sets(
        combine(tmp_path / "combined", assessments, languages=["en"]), students, taken
    )
    assert len(published) == 4

    schools = pd.get_dummies(students["school_id"]).to_numpy(float).T
    for tests, vectors in published.items():
        assert min(vector.sum() for vector in vectors) >= MIN_GROUP
        members = schools * np.prod([taken[title] for title in tests], axis=0)
        for target, school in enumerate(members):
            if 0 < school.sum() < MIN_GROUP:
                # The reader is the principal of any other school, and knows its students' results.
                for own_school in np.delete(members, target, axis=0):
                    assert not is_recoverable(np.array([*vectors, own_school]), school)


def test_change_is_withheld_where_it_would_expose_one_new_student(tmp_path):
    students = build_roster([12, 60, 60, 12])
    assessments = [
        write_assessment(tmp_path, Administration(name, "math", date), own, len(own))
        for name, date, own in (("fall", "2025-10-01", students[1:]), ("spring", "2026-04-01", students))
    ]
    paths = combine(tmp_path / "combined", assessments, languages=["en"])
    change = (
        extract_text(paths.reports / "index.html").partition("Change since")[2].partition("Change is in")[0]
    )
    assert "Pecan Creek 1 Elementary * * * *" in change
    assert "Pecan Creek 4 Elementary 12 " in change
    assert "Change since Fall" in extract_text(paths.reports / "schools/101000/index.html")
