"""Real answers replayed as adaptive tests: `ecpe`, and the booklets of `timss11_aut`."""

import numpy as np
import pandas as pd
from harness import get_shared_directory

import masterymap
from masterymap.cat.bank import ItemBank
from masterymap.cat.study import run_replay
from masterymap.config.cat import CatSettings
from masterymap.fitting.frames import build_responses

LENGTH = 12
MEASURES = ("theta_correlation", "theta_rmse", "skill_agreement", "pattern_agreement", "status_agreement")


def measure_agreement_with_scores(fit, bank, responses):
    """Replay uses the parameters' posterior means, and the reports average over their draws."""
    design = bank.design
    steps = build_responses(design, responses).steps
    weights = np.exp(
        (steps == 1) @ np.log(bank.skill_model.components.probabilities)
        + (steps == 0) @ np.log1p(-bank.skill_model.components.probabilities)
    )
    weights *= bank.skill_model.components.prior
    p_mastery = (
        weights
        @ design.decode_patterns(bank.skill_model.components.pattern)
        / weights.sum(axis=1, keepdims=True)
    ).ravel()
    reported = fit.score(responses)["p_mastery"].to_numpy(float)
    return np.mean(((p_mastery > 0.5) == (reported > 0.5))[np.isfinite(reported)])


def main():
    notes = []
    print(f"| Data | Strategy | Reaches .95 at | At {LENGTH} items: {' | '.join(MEASURES)} |")
    print("|---" * (3 + len(MEASURES)) + "|")
    for name in ("ecpe", "timss11_aut"):
        directory = get_shared_directory() / "data" / name
        responses, qmatrix = (
            pd.read_csv(directory / f"{part}.csv", index_col=0) for part in ("responses", "qmatrix")
        )
        responses = responses[qmatrix.index]
        fit = masterymap.fit(responses, qmatrix, model="fusion")
        bank = ItemBank.from_calibration(fit.calibration)
        arguments = (bank, responses.index.astype(str), build_responses(bank.design, responses))
        full = run_replay(*arguments, CatSettings(students=len(responses)))
        short = run_replay(*arguments, CatSettings(students=len(responses), length=LENGTH)).metrics
        for row in short[short["length"] == LENGTH].to_dict("records"):
            figures = " | ".join(f"{row[measure]:.3f}" for measure in MEASURES)
            shortest = full.summary.answer.shortest[row["strategy"]]
            print(f"| {name} | {row['strategy']} | {shortest} | {figures} |")
        last = full.metrics.groupby("strategy").last()
        notes.append(
            f"{name}: {full.summary.students:,} students answered {full.summary.full_length:.1f} items "
            f"on average. At full length the greatest RMSE is {last['theta_rmse'].max():.0e} and the least "
            f"pattern agreement {last['pattern_agreement'].min():.0%}. The full test leans as the reports do "
            f"on {measure_agreement_with_scores(fit, bank, responses):.1%} of skills."
        )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
