"""Simulated students over several school years: their schools, classes and traits."""

import numpy as np
import pandas as pd

from masterymap.numerics.arrays import Floats
from masterymap.simulation.population import (
    CLASS_SIZE,
    FIRST_STUDENT_ID,
    SCHOOLS_IN_DISTRICT,
    build_schools,
    draw_demographics,
    draw_teachers,
)
from masterymap.simulation.state_forms import BLUEPRINTS
from masterymap.simulation.traits import TraitProcess

FIRST_MIDDLE_SCHOOL_GRADE = 6

_COURSES = {"math": "Mathematics", "reading": "Reading Language Arts"}
_FEEDERS_PER_MIDDLE_SCHOOL = 3
_MOVE_RATE, _AWAY_RATE = 0.08, 0.03
_SPANISH_AT_HOME_RATE = 0.85


class SchoolSystem:
    """Elementary schools with lasting effects on their students, and the middle schools that they feed."""

    def __init__(self, school_count: int, school_sd: float, rng: np.random.Generator) -> None:
        """Draw `school_count` elementary schools, whose general standing has the SD `school_sd`."""
        self.school_sd = school_sd
        self.elementary = build_schools(school_count)
        index = np.arange(school_count)
        campuses = 41 + index % SCHOOLS_IN_DISTRICT // _FEEDERS_PER_MIDDLE_SCHOOL
        names = self.elementary["school_name"].to_numpy()[index - index % _FEEDERS_PER_MIDDLE_SCHOOL]
        self.middle = self.elementary.assign(
            school_id=self.elementary["district_id"] + [f"{campus:03}" for campus in campuses],
            school_name=[f"{name.removesuffix(' El')} MS" for name in names],
        )
        """For each elementary school, the middle school that it feeds."""
        self.effects = rng.standard_normal(school_count)
        self.skill_effects = {
            subject: rng.standard_normal((school_count, len(set(categories))))
            for subject, (categories, _) in BLUEPRINTS.items()
        }


class Cohort:
    """The students who go through the grades together."""

    def __init__(self, system: SchoolSystem, size: int, first_index: int, rng: np.random.Generator) -> None:
        """Draw `size` students of `system`, with consecutive ids from the offset `first_index`."""
        self._system, self._rng = system, rng
        self._school = rng.permutation(size) % len(system.effects)
        own_sd = np.sqrt(1 - system.school_sd**2)
        advantage = system.school_sd * system.effects[self._school] + own_sd * rng.standard_normal(size)
        indices = pd.Series(first_index + np.arange(size))
        self._students = pd.DataFrame(
            {
                "student_id": (indices + FIRST_STUDENT_ID).astype(str),
                "local_id": (indices + 1).astype(str).str.zfill(6),
                **draw_demographics(advantage, rng),
            }
        )
        speaks_spanish = (self._students["eb_lep"] == "C") & (rng.random(size) < _SPANISH_AT_HOME_RATE)
        self._students["home_language"] = np.where(speaks_spanish, "Spanish", "English")
        self._processes = {
            subject: TraitProcess(advantage, effects[self._school], rng)
            for subject, effects in system.skill_effects.items()
        }

    def enroll(self, grade: int) -> pd.DataFrame:
        """Start a school year in `grade`, and return its students, indexed by their row in the cohort.

        Some students move to another school, and a few are not enrolled that year.
        """
        size, rng, system = len(self._school), self._rng, self._system
        moves = rng.random(size) < _MOVE_RATE
        self._school = np.where(moves, rng.integers(0, len(system.effects), size), self._school)
        schools = system.middle if grade >= FIRST_MIDDLE_SCHOOL_GRADE else system.elementary
        students = self._students.join(schools.iloc[self._school].reset_index(drop=True))
        is_enrolled = rng.random(size) >= _AWAY_RATE
        return students[is_enrolled] if is_enrolled.any() else students

    def draw_factors(self, subject: str, students: pd.DataFrame) -> tuple[Floats, Floats]:
        """Advance `subject` to its next test, and return the factors of `students`, as `enroll` gave them."""
        general, specific = self._processes[subject].advance()
        return general[students.index], specific[students.index]


def build_roster(students: pd.DataFrame, grade: int, year: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row for each of `students` and each subject, as a student information system exports them.

    Args:
        students: As `Cohort.enroll` returns them.
        grade: Their grade.
        year: The calendar year in which the school year ends.
        rng: The source of randomness.
    """
    parts = []
    for course in _COURSES.values():
        schools = students.sample(frac=1, random_state=rng).groupby("school_id")["school_id"]
        sections = (schools.cumcount() % -(-schools.transform("size") // CLASS_SIZE)).sort_index()
        classes = sections.groupby([students["school_id"], sections]).ngroup().to_numpy()
        columns = {
            "School Year": f"{year - 1}-{year % 100}",
            "TSDS ID": students["student_id"],
            "Local ID": students["local_id"],
            "Last Name": students["last_name"],
            "First Name": students["first_name"],
            "Campus ID": students["school_id"],
            "Grade": f"{grade:02}",
            "Home Language": students["home_language"],
            "Course Name": f"{course} {grade}",
            "Section": f"{course.split()[0]} {grade}-" + (sections + 1).astype(str),
            "Teacher": draw_teachers(classes.max() + 1, rng)[classes],
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
