"""Simulated state forms in mathematics and reading, with their answer keys and skills tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.io.state.categories import describe_categories
from masterymap.io.state.essay import ESSAY_POINTS
from masterymap.io.state.forms import FormItem, StateForm
from masterymap.io.state.identity import StateTest
from masterymap.models.design import AssessmentDesign
from masterymap.simulation.state_files import build_keyed_items
from masterymap.simulation.traits import TraitTest, build_trait_test
from masterymap.storage import write_csv

# Categories and points after the grade 3 tests of 2023, used here for every grade. E marks the essay.
BLUEPRINTS = {
    "math": ("123243232142132321213412142121", "111121111112121112211211121111"),
    "reading": ("1" * 24 + "2" * 17, "111111111121111111111112E1111111111111111"),
}
# The knowledge and skills statements from which each category's invented standards are drawn.
_STATEMENTS: dict[str, dict[str, tuple[int, ...]]] = {
    "math": {"1": (2, 3), "2": (4, 5), "3": (6, 7), "4": (8, 9)},
    "reading": {"1": (7, 8), "2": (11,)},
}


class SimulatedForm(NamedTuple):
    """A form whose skills are its reporting categories, and whose items are numbered as in its key."""

    subject: str
    grade: int
    test: TraitTest
    items: pd.DataFrame
    """As `build_keyed_items`, with `readiness`."""

    def identify(self, administration: str) -> StateTest:
        """Return the form as the test of `administration`, for its title and its categories."""
        form = StateForm(tuple(FormItem(skill, skill) for skill in self.test.model.design.skills))
        return StateTest(administration, self.subject, str(self.grade), "english", form, "grades")

    def write_key(self, path: Path) -> None:
        """Write the form's answer key to `path`, with the columns of the state's."""
        points = self.items["points"]
        is_essay = points == ESSAY_POINTS
        types = np.select(
            [is_essay, points > 1], ["Extended Constructed Response", "Multipart"], "Multiple Choice"
        )
        key = {
            "Item Number": self.test.model.design.items,
            "Item Type": types,
            "Reporting Category": self.items["category"],
            "Readiness or Supporting": self.items["readiness"],
            "Content Student Expectation": self.items["standard"],
            "Correct Answer": self.items["key"].mask(points > 1, "See Appendix"),
        }
        write_csv(pd.DataFrame(key), path)

    def write_skills(self, path: Path, administration: str) -> None:
        """Write to `path` the skills table that `init` would write for the form at `administration`."""
        write_csv(describe_categories(self.identify(administration)).reset_index(), path)


def get_blueprint_points(subject: str) -> np.ndarray:
    """Return the points of each item in the blueprint of `subject`."""
    return np.array([ESSAY_POINTS if code == "E" else int(code) for code in BLUEPRINTS[subject][1]], np.int8)


def build_state_form(
    subject: str, grade: int, rng: np.random.Generator, correlation: float | None = None
) -> SimulatedForm:
    """Return a new form of `subject` (math or reading) for `grade`, whose skills have `correlation`."""
    categories = np.array(list(BLUEPRINTS[subject][0]))
    skills = np.unique(categories)
    design = AssessmentDesign(
        tuple(str(number + 1) for number in range(len(categories))),
        tuple(skills.tolist()),
        (categories[:, None] == skills).astype(np.int8),
        get_blueprint_points(subject),
    )
    test = build_trait_test(design, rng, correlation)
    return SimulatedForm(subject, grade, test, build_aligned_items(design, subject, grade, rng))


def build_aligned_items(
    design: AssessmentDesign, subject: str, grade: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Return `build_keyed_items` for `design`, with invented standards of `subject` and `grade`."""
    items = build_keyed_items(design, np.array(list(BLUEPRINTS[subject][0]), dtype=int), rng)
    letters = rng.choice(list("ABCD"), len(items), p=[0.35, 0.35, 0.15, 0.15])
    numbers = [rng.choice(_STATEMENTS[subject][category]) for category in items["category"]]
    return items.assign(
        standard=[f"{grade}.{number}({letter})" for number, letter in zip(numbers, letters, strict=True)],
        readiness=np.where(np.isin(letters, ["A", "B"]), "Readiness", "Supporting"),
    )
