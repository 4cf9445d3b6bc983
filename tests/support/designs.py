"""Simulated tests and the public data, as the models and `masterymap.fit` take them."""

import numpy as np
import pandas as pd

from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import build_model


def make_design(items, skills, two_point=0, prerequisites=(), seed=0):
    """Half of the items have one skill, and the rest mostly two."""
    rng = np.random.default_rng(seed)
    q = np.zeros((items, skills), np.int8)
    q[np.arange(items), np.arange(items) % skills] = 1
    q[np.arange(items // 2, items), rng.integers(skills, size=items - items // 2)] = 1
    points = np.where(np.arange(items) < two_point, 2, 1).astype(np.int8)
    names = tuple(f"q{j + 1}" for j in range(items)), tuple(f"s{k + 1}" for k in range(skills))
    return AssessmentDesign(*names, q, points, prerequisites)


def simulate_model(design, students, name="rrum", seed=0, advantage=0.0, **specification):
    """The model, its true values and the simulated students."""
    rng = np.random.default_rng(seed)
    model = build_model(ModelSpecification(name, **specification), design)
    values = model.draw_example_values(rng)
    return model, values, model.simulate(values, advantage + rng.standard_normal(students), rng)


def convert_to_frames(design, steps):
    points = np.where(steps[:, design.step_number == 1] < 0, np.nan, design.to_points(steps))
    responses = pd.DataFrame(points, index=[f"id{i:06}" for i in range(len(steps))], columns=design.items)
    return responses, pd.DataFrame(design.q, index=design.items, columns=design.skills)


def read_public_data(shared, name, qmatrix="qmatrix.csv"):
    folder = shared / "data" / name
    responses = pd.read_csv(folder / "responses.csv", index_col=0).drop(columns="school_id", errors="ignore")
    if not (folder / qmatrix).exists():
        return responses, pd.DataFrame({"all": 1}, index=responses.columns)
    return responses, pd.read_csv(folder / qmatrix, index_col=0)


def compute_log_joint(steps, cells):
    """Students × cells, the obvious way: log prior plus the log chance of each answer."""
    return (
        (steps == 1) @ np.log(cells.probabilities)
        + (steps == 0) @ np.log1p(-cells.probabilities)
        + np.log(cells.prior)
    )


def pivot_by_student(scores, column="p_mastery"):
    return scores[column].to_numpy().reshape(scores["student_id"].nunique(), -1)
