"""The figures in docs/models.md: our fits beside other programs' and beside simulated truth."""

import json

import numpy as np
import pandas as pd
from harness import get_shared_directory
from scipy.special import softmax
from support.designs import (
    compute_log_joint,
    convert_to_frames,
    make_design,
    pivot_by_student,
    read_public_data,
    simulate_model,
)

import masterymap
from masterymap.fitting.frames import build_design, build_responses
from masterymap.inference.mixture.modes import MultiStartOptimizer
from masterymap.models.base import ModelSpecification
from masterymap.models.registry import build_model

PEERS = {
    "rrum": "rrum_mono",
    "dina": "dina",
    "gdina": "gdina_mono",
    "1pl": "Rasch",
    "2pl": "2PL",
    "3pl": "3PL",
}


def print_likelihoods():
    print("| Data | Model | Our greatest log-likelihood | Peer's |\n|---|---|---|---|")
    for data in ("ecpe", "fraction", "sat12"):
        responses, qmatrix = read_public_data(get_shared_directory(), data)
        design, folder = build_design(responses, qmatrix), get_shared_directory() / "reference" / data
        peers = json.loads((folder / "irt_summary.json").read_text())
        peers |= {path.name[:-13]: json.loads(path.read_text()) for path in folder.glob("*_summary.json")}
        for name, theirs in PEERS.items():
            if peer := peers.get(theirs, peers.get("rrum") if name == "rrum" else None):
                model = build_model(ModelSpecification(name, "saturated"), design)
                ours = MultiStartOptimizer(
                    model, build_responses(design, responses), seed=1
                ).maximum.log_likelihood
                print(f"| {data} | `{name}` | {ours:.3f} | {peer['loglik']:.3f} |")


def print_ecpe_agreement():
    responses, qmatrix = read_public_data(get_shared_directory(), "ecpe")
    fit = masterymap.fit(responses, qmatrix, "rrum", structure="saturated")
    theirs = pd.read_csv(get_shared_directory() / "reference/ecpe/rrum_mastery.csv")[
        qmatrix.columns
    ].to_numpy()
    print(
        f"Mean gap to GDINA's mastery: {np.abs(pivot_by_student(fit.score(responses)) - theirs).mean():.4f}"
    )
    fits = [masterymap.fit(responses, qmatrix, "fusion", seed=seed) for seed in range(1, 5)]
    calls = [pivot_by_student(fit.score(responses), "status") for fit in fits]
    print(f"Least agreement of four seeds: {min((a == b).mean() for a in calls for b in calls):.4f}")
    weakest = np.array(calls)[:, responses.sum(axis=1) <= 10]
    print(f"Masters with 10 or fewer right: {(weakest == 'mastered').sum()}")


def print_recovery():
    design, found = make_design(32, 4), []
    for seed in range(5):
        model, values, simulated = simulate_model(design, 3000, "fusion", seed, residual=True)
        responses, qmatrix = convert_to_frames(design, simulated.answers.steps)
        fit, cells = masterymap.fit(responses, qmatrix, "fusion"), model.list_components(values)
        truth, p = design.decode_patterns(simulated.pattern), pivot_by_student(fit.score(responses))
        best = softmax(compute_log_joint(simulated.answers.steps, cells), axis=1) @ design.decode_patterns(
            cells.pattern
        )
        ranges = fit.parameters.set_index("parameter").reindex(model.names)
        found.append({
            "residual kept": fit.summary["residual_kept"],
            "accuracy": ((p > 0.5) == truth).mean(),
            "under the true parameters": ((best > 0.5) == truth).mean(),
            "claimed": np.maximum(p, 1 - p).mean(),
            "coverage": ((ranges["q05"] < values) & (values < ranges["q95"])).mean(),
        })  # fmt: skip
    print(pd.DataFrame(found).round(4), pd.DataFrame(found).mean().round(4), sep="\n")


if __name__ == "__main__":
    print_likelihoods()
    print_ecpe_agreement()
    print_recovery()
