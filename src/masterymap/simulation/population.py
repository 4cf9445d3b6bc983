"""Simulated students in classes, schools and districts, with a general standing that differs among them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from masterymap.numerics.arrays import Floats

CLASS_SIZE = 22
SCHOOLS_IN_DISTRICT = 12
FIRST_STUDENT_ID = 10_000_001
# Texas numbers its counties up to 254, so no real district or campus has a number from here on.
_FIRST_DISTRICT = 900_001

_GIVEN_NAMES = {
    "F": "Aaliyah Ana Ava Camila Chloe Elena Emma Grace Isabella Jasmine Linh Lucia Maya Mia Priya Sofia Zoe",
    "M": "Aiden Andres Caleb Daniel Diego Eli Ethan Isaac Jamal Jose Liam Mateo Minh Noah Omar Rohan Wyatt",
}
_SURNAMES = (
    "Adams Ali Baker Brooks Castillo Chen Cruz Davis Flores Garcia Garza Green Hall Herrera Jackson "
    "Johnson Kim Lee Lopez Martin Medina Miller Moreno Nguyen Okafor Ortiz Patel Ramirez Reed Reyes Rivera "
    "Salazar Smith Torres Tran Vasquez Walker Washington Williams Young"
)
_SCHOOL_NAMES = (
    "Bluebonnet Cypress Live-Oak Mesquite Pecan Redbud Sagebrush Juniper Lantana Sycamore Yucca Agave"
)


class SimulatedPopulation(NamedTuple):
    students: pd.DataFrame
    """Ids, names and the state's codes for groups, all text, in the order of the ids."""
    advantage: Floats
    """Standard normal over the whole population."""


def simulate_population(
    students: int, schools: int, school_sd: float, rng: np.random.Generator
) -> SimulatedPopulation:
    """Return `students` in `schools`, whose standing has the SD `school_sd`.

    Classes differ by a third as much as schools. Groups correlate with the standing, and add nothing to it.
    """
    sizes = rng.gamma(12.0, size=schools)
    enrolled = 1 + rng.multinomial(students - schools, sizes / sizes.sum())
    classes = -(-enrolled // CLASS_SIZE)
    school = np.repeat(np.arange(schools), enrolled)
    room = (np.arange(students) - (np.cumsum(enrolled) - enrolled)[school]) % classes[school]
    # Ids say nothing of the school, as in a real export.
    shuffled = rng.permutation(students)
    school, room = school[shuffled], room[shuffled]
    group = (np.cumsum(classes) - classes)[school] + room
    class_sd = school_sd / 3
    advantage = (
        school_sd * rng.standard_normal(schools)[school]
        + class_sd * rng.standard_normal(classes.sum())[group]
        + np.sqrt(1 - school_sd**2 - class_sd**2) * rng.standard_normal(students)
    )
    frame = build_schools(schools).iloc[school].reset_index(drop=True)
    frame.insert(0, "student_id", pd.Series(FIRST_STUDENT_ID + np.arange(students)).astype(str))
    frame["class_id"] = "Room " + pd.Series(101 + room).astype(str)
    teachers = draw_teachers(int(classes.sum()), rng)
    frame["teacher"] = teachers[group]
    return SimulatedPopulation(frame.assign(**draw_demographics(advantage, rng)), advantage)


def draw_teachers(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` teachers' names."""
    return rng.choice(["Ms. ", "Mr. "], count) + rng.choice(_SURNAMES.split(), count)


def build_schools(schools: int) -> pd.DataFrame:
    """Return the ids and names of `schools` elementary schools and of their districts."""
    names = [name.replace("-", " ") for name in _SCHOOL_NAMES.split()]
    rows = []
    for school in range(schools):
        district, campus = divmod(school, SCHOOLS_IN_DISTRICT)
        # The state's files keep 15 characters of a name.
        number = f" {district + 1}" if schools > SCHOOLS_IN_DISTRICT else ""
        district_id = str(_FIRST_DISTRICT + district)
        rows.append(
            {
                "school_id": f"{district_id}{101 + campus}",
                "school_name": names[campus] + (number or " El"),
                "district_id": district_id,
                "district_name": "Simulated" + (number or " ISD"),
            }
        )
    return pd.DataFrame(rows)


def draw_demographics(advantage: Floats, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return names and the state's group codes for students whose general standing is `advantage`."""
    students = len(advantage)

    def draw_flag(log_odds: float, slope: float, yes: str) -> np.ndarray:
        return np.where(rng.random(students) < expit(log_odds - slope * advantage), yes, "0")

    sex = rng.choice(["F", "M"], students)
    girls, boys = (rng.choice(_GIVEN_NAMES[code].split(), students) for code in "FM")
    return {
        "first_name": np.where(sex == "F", girls, boys),
        "last_name": rng.choice(_SURNAMES.split(), students),
        "sex": sex,
        "ethnicity_race": rng.choice(list("HWBATI"), students, p=[0.52, 0.26, 0.13, 0.05, 0.035, 0.005]),
        "economic_disadvantage": draw_flag(0.4, 0.5, "1"),
        "eb_lep": draw_flag(-1.2, 0.3, "C"),
        "special_ed": draw_flag(-2.0, 0.7, "1"),
    }
