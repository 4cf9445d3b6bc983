from types import SimpleNamespace

import numpy as np
import pytest
from support.combined_results import Administration, build_roster, combine, write_assessment


@pytest.fixture(scope="session")
def agency(tmp_path_factory):
    """Two districts and five assessments, combined in every export format.

    Between the school years `mover` changes school and `leaver` leaves. `absentee` misses spring mathematics.
    School 101004 has three students. School 101000 alone gains on the first skill.
    """
    directory = tmp_path_factory.mktemp("agency")
    before = build_roster([90, 80, 70, 60, 3, 60], districts=2).assign(grade="3")
    before.loc[5, ["first_name", "last_name"]] = ["<b>Eve</b>", "=SUM(A1)"]
    mover, leaver, absentee = before["student_id"][:3]
    fall = before[before["student_id"] != leaver].assign(grade="4")
    fall.loc[0, ["school_id", "school_name"]] = before.loc[170, ["school_id", "school_name"]]
    spring = fall.assign(
        trait_s1=fall["trait_s1"] + 1.2 * (fall["school_id"] == "101000"),
        score_code=np.where(fall["student_id"] == absentee, "A", "S"),
    )
    quiz = fall[fall["school_id"] == "101001"][:20]
    administrations = {
        Administration("math-spring-2026", "Mathematics", "2026-04-20", has_state_levels=True): spring,
        Administration("math-fall-2025", "math", "2025-10-01"): fall,
        Administration("reading-2025", "reading", "2025-04-10", 1, True): before,
        Administration("reading-2026", "reading", "2026-04-10", 2, True): fall.assign(teacher="Okafor"),
        Administration("quiz", form=None): quiz.assign(student_id=quiz["local_id"]).drop(columns="local_id"),
    }
    assessments = [
        write_assessment(directory, administration, students, seed)
        for seed, (administration, students) in enumerate(administrations.items())
    ]
    paths = combine(directory / "combined", assessments, ("csv", "xlsx", "edfi"), shards=2)
    return SimpleNamespace(
        paths=paths,
        assessments={assessment.name: assessment for assessment in assessments},
        students=before.set_index("student_id"),
        mover=mover,
        leaver=leaver,
        absentee=absentee,
    )
