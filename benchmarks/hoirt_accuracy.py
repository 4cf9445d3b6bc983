"""How true the results of `hoirt` and `auto` are: `simulated`, `selection` and `held-out`, or those named."""

import sys
import time

import numpy as np
import pandas as pd
from harness import get_shared_directory
from support.designs import convert_to_frames, make_design, pivot_by_student, read_public_data, simulate_model
from support.traits import build_trait_design, simulate_traits

import masterymap
from masterymap.inference.traits.scoring import score_traits
from masterymap.scoring.ability import estimate_unidimensional_shares

CONDITIONS = {
    **{f"correlation {value}": {"correlation": value} for value in (0.6, 0.8, 0.9, 1)},
    "items of several skills": {"several_skills": True},
    "12 skills, 72 items": {"skill_count": 12, "item_count": 72},
    "300 students, 20 data sets": {"student_count": 300},
}
REAL_DATA = ("fraction", "ecpe", "timss07", "timss11_aut", "spatial_rotation", "sat12", "learning_to_learn")


def simulate_condition(
    correlation=0.8, student_count=3000, item_count=32, skill_count=4, several_skills=False, seed=1
):
    """Three-parameter items like a state test's. Returns the model, its true values and the students."""
    design = build_trait_design(item_count, skill_count, several_skills)
    model, values, _ = simulate_traits(design, 1, correlation)
    rng = np.random.default_rng(0)
    slope, difficulty = rng.uniform(1.0, 2.4, item_count), rng.normal(-0.5, 0.6, item_count)
    values[: 3 * item_count] = [*slope, *(-slope * difficulty), *rng.uniform(0.15, 0.25, item_count)]
    rng = np.random.default_rng(seed)
    return model, values, model.simulate(values, rng.standard_normal(student_count), rng)


def score_condition(seed, **condition):
    """A row for each student and skill, with the truth."""
    model, values, students = simulate_condition(seed=seed, **condition)
    steps, traits = students.answers.steps, students.latent["traits"]
    responses, qmatrix = convert_to_frames(model.design, steps)
    fit = masterymap.fit(responses, qmatrix, "hoirt")
    values[-len(model.cut) :] = values[-len(model.cut) :].clip(max=0.99999)
    return fit.score(responses).assign(
        truth=students.latent["share"].ravel(),
        is_above=(traits > traits.mean(axis=1, keepdims=True)).ravel(),
        oracle=score_traits(model, values[None], steps).expected_share.ravel(),
        one_ability=estimate_unidimensional_shares(model.design, fit.calibration.ability, steps)[0].ravel(),
        percent=lambda scores: scores["points"] / scores["points_possible"],
        student_id=lambda scores: f"{seed}" + scores["student_id"],
    )


def measure_simulated():
    for label, condition in CONDITIONS.items():
        seeds = range(1, 21 if "student_count" in condition else 2)
        scores = pd.concat(score_condition(seed, **condition) for seed in seeds)
        errors = scores[["expected_share", "oracle", "one_ability", "percent"]].sub(scores["truth"], axis=0)
        p, relative = scores["p_mastery"], scores.dropna(subset="relative")
        yield {
            "condition": label,
            **(errors**2).mean() ** 0.5,
            "claimed": np.maximum(p, 1 - p).mean(),
            "real": ((p > 0.5) == (scores["truth"] >= 0.7)).mean(),
            "coverage": scores["truth"].between(scores["expected_low"], scores["expected_high"]).mean(),
            "with relative": relative["student_id"].nunique() / scores["student_id"].nunique(),
            "relative right": ((relative["relative"] == "strength") == relative["is_above"]).mean(),
        }


def measure_selection():
    design = make_design(32, 4)
    for student_count in (400, 3000):
        sources = {
            "reduced fusion": (design, simulate_model(design, student_count, seed=3)[2]),
            "full fusion": (
                design,
                simulate_model(design, student_count, "fusion", seed=3, residual=True)[2],
            ),
            "hoirt": (build_trait_design(32, 4), simulate_condition(student_count=student_count, seed=3)[2]),
        }
        for label, (source_design, students) in sources.items():
            summary = masterymap.fit(*convert_to_frames(source_design, students.answers.steps)).summary
            yield {"data": label, "students": student_count, "reason": summary["selection_reason"]}


def read_real_data(name):
    if name != "learning_to_learn":
        return read_public_data(get_shared_directory(), name)
    directory = get_shared_directory() / "data" / name
    return (pd.read_csv(directory / file, index_col=0) for file in ("responses_grade6.csv", "qmatrix.csv"))


def predict_by_percent_correct(training, qmatrix):
    """The student's share on the item's skills, adjusted for the difficulty of the items."""
    deviation, required = training - training.mean(), qmatrix.loc[training.columns].to_numpy(float)
    by_skill = (
        deviation.fillna(0).to_numpy() @ required / np.maximum(deviation.notna().to_numpy() @ required, 1)
    )
    return (training.mean().to_numpy() + by_skill @ (required / required.sum(axis=1, keepdims=True)).T).clip(
        0, 1
    )


def measure_held_out():
    for name in REAL_DATA:
        responses, qmatrix = read_real_data(name)
        held_out = (np.random.default_rng(1).random(responses.shape) < 0.2) & responses.notna().to_numpy()
        training, observed, start = (
            responses.mask(held_out),
            responses.to_numpy(float)[held_out],
            time.process_time(),
        )
        fit = masterymap.fit(training, qmatrix)
        seconds, ability = time.process_time() - start, fit.calibration.ability
        nodes, prior = ability.build_nodes()
        passing = ability.compute_probabilities(nodes).clip(1e-9, 1 - 1e-9)
        weights = prior * np.exp(
            (training == 1).to_numpy() @ np.log(passing) + (training == 0).to_numpy() @ np.log1p(-passing)
        )
        predictions = {
            "reported": fit.predict(training).to_numpy()[held_out],
            "one ability": (weights @ passing.T / weights.sum(axis=1, keepdims=True))[held_out],
            "percent correct": predict_by_percent_correct(training, qmatrix)[held_out],
        }
        residuals = pd.Series(observed - predictions["reported"]).groupby(
            pd.qcut(predictions["reported"], 10)
        )
        statuses = pivot_by_student(fit.score(training), "status")
        yield {
            "data": name,
            "model": fit.summary["model"],
            **{label: np.mean((observed - values) ** 2) for label, values in predictions.items()},
            "worst decile": residuals.mean().abs().max(),
            "in errors": (residuals.mean() / residuals.sem()).abs().max(),
            "decided": np.isin(statuses, ["mastered", "not_yet"]).mean(),
            "draws": fit.summary["draws"] * fit.summary["thin"],
            "CPU seconds": seconds,
        }


if __name__ == "__main__":
    studies = {"simulated": measure_simulated, "selection": measure_selection, "held-out": measure_held_out}
    for study in sys.argv[1:] or studies:
        for index, row in enumerate(studies[study]()):
            if not index:
                print("\n| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
            cells = (f"{value:.4f}" if isinstance(value, float) else str(value) for value in row.values())
            print("| " + " | ".join(cells) + " |", flush=True)
