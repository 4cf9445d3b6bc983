"""One administration of a test: the simulated answers, and the tables of the true values behind them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from masterymap.models.base import Model, SimulatedResponses
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, Singles
from masterymap.storage import write_csv, write_parquet

_STUDENT_BATCH_SIZE = 20_000


class SimulatedOutcome(NamedTuple):
    """Every array has a row for each student."""

    points: Points
    """NOT_PRESENTED where the item was not given."""
    seconds: Singles | None
    mastered: Booleans
    latent: dict[str, np.ndarray]


def simulate_administration(
    model: Model, groups: list[tuple[Integers, Floats]], advantage: Floats, rng: np.random.Generator
) -> SimulatedOutcome:
    """Simulate every student's answers.

    Args:
        model: The true model.
        groups: A partition of the students: each group's indices, and the model's values for it.
        advantage: Each student's standard normal general standing.
        rng: The source of randomness.
    """
    outcomes, indices = [], []
    for students, values in groups:
        for batch in np.array_split(students, -(-len(students) // _STUDENT_BATCH_SIZE)):
            outcomes.append(_build_outcome(model.design, model.simulate(values, advantage[batch], rng)))
            indices.append(batch)
    order = np.argsort(np.concatenate(indices))

    def concatenate_in_order(arrays: list) -> np.ndarray:
        return np.concatenate(arrays)[order]

    first = outcomes[0]
    return SimulatedOutcome(
        points=concatenate_in_order([one.points for one in outcomes]),
        seconds=None if first.seconds is None else concatenate_in_order([one.seconds for one in outcomes]),
        mastered=concatenate_in_order([one.mastered for one in outcomes]),
        latent={name: concatenate_in_order([one.latent[name] for one in outcomes]) for name in first.latent},
    )


def _build_outcome(design: AssessmentDesign, simulated: SimulatedResponses) -> SimulatedOutcome:
    seconds = simulated.answers.seconds
    return SimulatedOutcome(
        points=design.to_points(simulated.answers.steps),
        seconds=None if seconds is None else seconds.astype(np.float32),
        mastered=design.decode_patterns(simulated.pattern),
        latent=simulated.latent,
    )


def write_truth(
    directory: Path, model: Model, values: pd.Series, students: pd.DataFrame, outcome: SimulatedOutcome
) -> None:
    """Write the true values, laid out like the results that they are to be joined with.

    Args:
        directory: Where to write.
        model: The true model.
        values: Its parameters, by name.
        students: `student_id` and `school_id`, in the order of `outcome`.
        outcome: The students' answers and true states.
    """
    write_csv(values.rename_axis("parameter").reset_index(name="value"), directory / "parameters.csv")
    by_student = {name: column for name, column in outcome.latent.items() if column.ndim == 1}
    table = students[["student_id", "school_id"]].assign(points=np.maximum(outcome.points, 0).sum(axis=1))
    write_parquet(table.assign(**by_student), directory / "students.parquet")
    if get_capabilities(model.specification.name).skills == "none":
        return
    skills = list(model.design.skills)
    by_skill = {"mastered": outcome.mastered} | {
        name: matrix for name, matrix in outcome.latent.items() if matrix.ndim == 2
    }
    index = pd.MultiIndex.from_product([students["student_id"], skills], names=["student_id", "skill"])
    table = pd.DataFrame({name: matrix.ravel() for name, matrix in by_skill.items()}, index=index)
    write_parquet(table.rename(columns={"traits": "trait"}).reset_index(), directory / "skills.parquet")
    mastered = pd.DataFrame(outcome.mastered, columns=pd.Index(skills, name="skill"))
    rates = mastered.groupby(students["school_id"].to_numpy()).mean().rename_axis("school_id")
    write_csv(rates.stack().rename("rate").reset_index(), directory / "schools.csv")
    if isinstance(model, HigherOrderIRT):
        write_csv(pd.DataFrame({"skill": skills, "cut": model.cut}), directory / "cuts.csv")
