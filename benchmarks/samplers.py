"""The reduced and the full fusion model beside Stan, in least bulk ESS per CPU second.

Needs CmdStan: set CMDSTAN to its directory. Ours is the whole of `masterymap.fit` with the default gate:
modes, warm-up, draws, diagnostics, and the 2PL and 3PL that it is compared with. Stan's is warm-up and draws
alone, with its default settings. Compiling is left out of both.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import RatioRow, get_shared_directory, measure_cpu_time, print_ratios
from support.designs import convert_to_frames, make_design, read_public_data, simulate_model

import masterymap
from masterymap.inference.diagnostics import compute_diagnostics
from masterymap.models.shares import FACTOR_NODES
from masterymap.models.structures import RESIDUAL_NODES

BUILD = Path(tempfile.gettempdir()) / "masterymap-stan"
SEEDS = (1, 2, 3)


def build_stan_model(name):
    if "CMDSTAN" not in os.environ:
        sys.exit("This benchmark needs CmdStan: set CMDSTAN to its directory.")
    BUILD.mkdir(exist_ok=True)
    shutil.copy2(Path(__file__).parent / "stan" / f"{name}.stan", BUILD)
    command = ["make", "STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true", BUILD / name]
    subprocess.run(command, cwd=os.environ["CMDSTAN"], check=True, stdout=subprocess.DEVNULL)
    return BUILD / name


def build_stan_data(responses, qmatrix):
    answers, counts = np.unique(responses.to_numpy(int), axis=0, return_counts=True)
    (items, skills), (rows, columns) = qmatrix.shape, np.nonzero(qmatrix.to_numpy())
    data = {
        "N": len(answers),
        "J": items,
        "K": skills,
        "C": 2**skills,
        "M": len(rows),
        "Y": answers,
        "w": counts,
    }
    data |= {"A": np.arange(2**skills)[:, None] >> np.arange(skills) & 1, "qj": rows + 1, "qk": columns + 1}
    data |= {"G": len(RESIDUAL_NODES), "gx": RESIDUAL_NODES, "F": len(FACTOR_NODES), "fx": FACTOR_NODES}
    return json.dumps(data, default=np.ndarray.tolist)


def run_stan(program, warm_up, draw_count):
    """One chain × draws × parameters, in the order of ours."""
    options = f"sample num_warmup={warm_up} num_samples={draw_count} random seed=1 data file=data.json"
    subprocess.run([program, *options.split()], cwd=BUILD, check=True, capture_output=True)
    return pd.read_csv(BUILD / "output.csv", comment="#").filter(regex="[^_]$").to_numpy()[None]


def compare_with_stan(work, name, frames, settings, goal, warm_up, draw_count):
    program = build_stan_model(name)
    (BUILD / "data.json").write_text(build_stan_data(*frames))
    theirs, their_seconds = measure_cpu_time(lambda: run_stan(program, warm_up, draw_count))
    masterymap.fit(frames[0][:300], frames[1], name, **settings)
    fits, seconds = measure_cpu_time(
        lambda: [masterymap.fit(*frames, name, seed=seed, **settings) for seed in SEEDS]
    )
    assert all(fit.summary["converged"] for fit in fits)
    ours, their_ess = fits[0].parameters[: theirs.shape[2]], compute_diagnostics(theirs).ess_bulk
    error = np.sqrt(theirs.var(axis=(0, 1)) / their_ess + ours["sd"] ** 2 / ours["ess_bulk"])
    gap = ((ours["mean"] - theirs.mean(axis=(0, 1))) / error).abs().max()
    rate = sum(fit.parameters["ess_bulk"].min() for fit in fits) / seconds
    check = f"{len(ours)} posterior means within {gap:.1f} Monte Carlo errors"
    return RatioRow(work, "Stan", their_ess.min() / their_seconds, rate, "ESS/s", goal, check)


def compare_reduced_model():
    ecpe = read_public_data(get_shared_directory(), "ecpe")
    return compare_with_stan(
        "Reduced model, ECPE, saturated", "rrum", ecpe, {"structure": "saturated"}, 150, 1000, 2000
    )


def compare_full_model():
    design = make_design(32, 4)
    frames = convert_to_frames(design, simulate_model(design, 3000, "fusion", residual=True)[2].answers.steps)
    return compare_with_stan(
        "Full model, N = 3,000, 32 items, 4 skills", "fusion", frames, {"residual": "keep"}, 100, 300, 300
    )


def measure_ratios():
    yield compare_reduced_model()
    yield compare_full_model()


if __name__ == "__main__":
    print_ratios([globals()[name]() for name in sys.argv[1:]] or measure_ratios())
