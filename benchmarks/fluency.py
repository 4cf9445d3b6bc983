"""The fluency models. Name the parts to run, or none for all: speed, recovery, real, scale, skills."""

import resource
import sys
import time

import numpy as np
import pandas as pd
from fluency_plain import plain_chain
from harness import RatioRow, get_shared_directory, measure_cpu_time, print_ratios

import masterymap
from masterymap.config.fit import FLUENCY_MODELS, FitSettings
from masterymap.inference.diagnostics import compute_diagnostics
from masterymap.inference.fluency.chain import FluencyProblem
from masterymap.inference.fluency.engine import FluencyEngine
from masterymap.inference.fluency.times import filter_times
from masterymap.inference.gate import sample_until_converged
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.fluency import FluencyModel

SIZES = [(500, 40), (1000, 20)]
# (g, s1, s2): the paper's better condition, and a harder one of ours.
ITEMS = {"paper": (0.1, 0.2, 0.1), "harder": (0.25, 0.3, 0.2)}
REPLICATES = 4
Q_ROWS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 2 + [[1, 1, 0], [1, 0, 1], [0, 1, 1]], dtype=np.int8)


def simulate_condition(name, students, items, errors, rng, structure="saturated"):
    """Three skills, all 27 patterns equally likely, and gains uniform from 0.5 to 1."""
    ids, q = tuple(map(str, range(items))), Q_ROWS[np.arange(items) % len(Q_ROWS)]
    model = FluencyModel(
        ModelSpecification(name, structure),
        AssessmentDesign(ids, ("a", "b", "c"), q, np.ones(items, np.int8)),
    )
    truth = model.unpack(model.draw_example_values(rng))
    truth.passing[:] = errors[0], 1 - errors[1], 1 - errors[2]
    truth.a[:], truth.gamma[:] = rng.uniform(2, 4, items), rng.normal(3.45, 0.5, items)
    truth.covariance[:] = (0.5, 0.1, 0.2) if model.two_speeds else (0.5, 0, 1)
    patterns, gains = model.patterns.levels[rng.integers(0, 27, students)], rng.uniform(0.5, 1, students)
    return model, truth, model.simulate_students(truth, patterns, gains, rng)


def sample_to_convergence(model, answers):
    engine = FluencyEngine(model, answers)
    return sample_until_converged(
        engine.create_chains(np.random.SeedSequence(1).spawn(4), 1), FitSettings(), engine.first_draws
    )


def measure_ratios():
    rng = np.random.default_rng(1)
    model, _, (answers, _, _) = simulate_condition("fluency-1", 500, 40, ITEMS["paper"], rng)
    # The plain sweep sets no time aside, so neither side does.
    engine = FluencyEngine(model, answers)
    engine.problem = FluencyProblem(model, answers.steps, np.log(answers.seconds).astype(np.float32))

    def run_collapsed(draws):
        chains = engine.create_chains(np.random.SeedSequence(1).spawn(4), 1)
        return np.array([chain.warm_up() or chain.advance(draws, 1).draws for chain in chains])

    def run_plain(warm_up, draws):
        return np.array([plain_chain(model, answers, warm_up, draws, 20, rng) for _ in range(4)])

    run_collapsed(1), run_plain(1, 1)
    runs = measure_cpu_time(lambda: run_plain(2000, 1500)), measure_cpu_time(lambda: run_collapsed(5000))
    sizes = [compute_diagnostics(draws).ess_bulk for draws, _ in runs]
    errors = sum(draws.var(axis=(0, 1)) / ess for (draws, _), ess in zip(runs, sizes, strict=True)) ** 0.5
    gap = np.abs(runs[0][0].mean(axis=(0, 1)) - runs[1][0].mean(axis=(0, 1))) / errors
    rates = [ess.min() / seconds for ess, (_, seconds) in zip(sizes, runs, strict=True)]
    check = f"all {len(gap)} posterior means agree within {gap.max():.1f} Monte Carlo errors"
    work = "Fluency model 1, 500 students, 40 items"
    return [RatioRow(work, "the paper's sweep, in Numba", *rates, "ESS/s", 20, check)]


def measure_speed():
    print_ratios(measure_ratios())


def estimate_mastery_speeds(model, draws, answers, rng):
    """The posterior mean of tau1, which scores do not hold."""
    problem = FluencyProblem(model, answers.steps, filter_times(model.design, answers).log_times)
    sampler, total = problem.create_sampler(), 0
    for values in draws:
        sampler.run(1, model.unpack(values), rng)
        total += sampler.latents.tau[: len(answers.steps), 1]
    return total / len(draws)


def run_replication(name, students, items, errors, rng, structure):
    model, truth, (answers, _, latent) = simulate_condition(name, students, items, errors, rng, structure)
    found = sample_to_convergence(model, answers)
    draws = np.concatenate(found.draws)
    estimate, draws = model.unpack(draws.mean(axis=0)), draws[:: len(draws) // 200]
    scores = FluencyEngine.compute_student_posterior(model, draws, answers, 1)
    probabilities = np.array([1 - scores.p_mastery, scores.p_mastery - scores.p_fluent, scores.p_fluent])
    relative = np.append(estimate.a / truth.a, estimate.gamma / truth.gamma) - 1
    figures = {
        "gate": found.converged,
        "levels": np.mean(probabilities.argmax(axis=0) == latent["level"]),
        "claimed": probabilities.max(axis=0).mean(),
        "r tau": np.corrcoef(scores.speed, latent["speed"])[0, 1],
        "r a": np.corrcoef(estimate.a, truth.a)[0, 1],
        "r gamma": np.corrcoef(estimate.gamma, truth.gamma)[0, 1],
        "within .2": np.mean(np.abs(relative) < 0.2),
    }
    squares = ((estimate.passing - truth.passing) ** 2).mean(axis=0)
    figures |= dict(zip(["RMSE g", "RMSE s1", "RMSE s2"], squares, strict=True))
    if model.two_speeds:
        tau1 = estimate_mastery_speeds(model, draws, answers, rng)
        biases = zip(["bias 00", "bias 01", "bias 11"], estimate.covariance - truth.covariance, strict=True)
        return figures | {"r tau1": np.corrcoef(tau1, latent["mastery_speed"])[0, 1]} | dict(biases)
    found, true = estimate.covariance[0] ** 0.5, truth.covariance[0] ** 0.5
    return figures | {"RMSE sigma": (found - true) ** 2, "relative bias": found / true - 1}


def measure_recovery():
    cases = [(m, size, kind, "saturated") for m in "1234" for size in SIZES for kind in ITEMS]
    table = {}
    for number, (m, size, kind, structure) in enumerate([*cases, ("1", SIZES[0], "paper", "threshold")]):
        rng = np.random.default_rng(number)
        runs = [
            run_replication(f"fluency-{m}", *size, ITEMS[kind], rng, structure) for _ in range(REPLICATES)
        ]
        table[f"{m}, {size}, {kind}, {structure}"] = pd.DataFrame(runs).astype(float).mean()
    frame = pd.DataFrame(table).T
    squared = frame.filter(like="RMSE").columns
    frame[squared] **= 0.5
    print(frame.to_string(float_format="%.3f", na_rep=""))


def fit_real_times():
    directory = get_shared_directory() / "data" / "spatial_rotation"
    responses, qmatrix, times = (
        pd.read_csv(directory / f"{name}.csv", index_col=0) for name in ("responses", "qmatrix", "times")
    )
    table = {}
    for name in FLUENCY_MODELS:
        fit, seconds = measure_cpu_time(lambda name=name: masterymap.fit(responses, qmatrix, name, times))
        summary, fluency = fit.summary, fit.summary["fluency"]
        table[name] = {key: summary[key] for key in ("converged", "max_rhat", "min_ess", "dic")} | {
            "pD": summary["effective_parameters"],
            "accuracy-only DIC": fluency["times_added"]["accuracy_only_dic"],
            "gain": fluency["mean_gain"],
            "separated": sum(skill["separated"] for skill in fluency["skills"].values()),
            "times fit": fluency["time_fit"]["fits"],
            "seconds": seconds,
        }
    print(pd.DataFrame.from_dict(table, orient="index").to_string(float_format="%.3f"))
    print("Times under the last model:", fluency["time_fit"], fluency["times_set_aside"])


def measure_scaling():
    print("| Students | Converged | Sweeps | To the gate, s | µs a student and sweep | Peak MiB |")
    for students in (50, 1000, 10_000, 100_000):
        rng = np.random.default_rng(1)
        model, _, (answers, _, _) = simulate_condition(
            "fluency-1", students, 40, ITEMS["paper"], rng, "threshold"
        )
        found, seconds = measure_cpu_time(
            lambda model=model, answers=answers: sample_to_convergence(model, answers)
        )
        sweeps, peak = found.deviance.size * found.thin, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if students > 50:  # The first only compiles.
            cost = f"{seconds:.1f} | {1e6 * seconds / sweeps / students:.2f} | {peak >> 10}"
            print(f"| {students:,} | {found.converged} | {sweeps:,} | {cost} |")


def measure_many_skills():
    print("| Model | Skills | Converged | Sweeps | CPU, s | Levels right | Claimed |")
    for name, skills in (("fluency-1", 12), ("fluency-4", 12), ("fluency-3", 16)):
        rng, unit = np.random.default_rng(skills), np.eye(skills, dtype=np.int8)
        q = np.vstack([unit, unit, unit, unit + np.roll(unit, 1, axis=1)])
        ids, names = tuple(map(str, range(len(q)))), tuple(map(str, range(skills)))
        model = FluencyModel(
            ModelSpecification(name), AssessmentDesign(ids, names, q, np.ones(len(q), np.int8))
        )
        answers, _, latent = model.simulate(model.draw_example_values(rng), rng.standard_normal(1000), rng)
        start = time.process_time()
        found = sample_to_convergence(model, answers)
        seconds = time.process_time() - start
        scores = FluencyEngine.compute_student_posterior(model, np.concatenate(found.draws), answers, 1)
        probabilities = np.array([1 - scores.p_mastery, scores.p_mastery - scores.p_fluent, scores.p_fluent])
        correct = probabilities.argmax(axis=0) == latent["level"]
        accuracy = f"{correct.mean():.1%} | {probabilities.max(axis=0).mean():.1%}"
        sweeps = found.deviance.size * found.thin
        print(
            f"| {name} | {skills} | {found.converged} | {sweeps:,} | {seconds:.0f} | {accuracy} |", flush=True
        )


if __name__ == "__main__":
    parts = {
        "speed": measure_speed,
        "recovery": measure_recovery,
        "real": fit_real_times,
        "scale": measure_scaling,
        "skills": measure_many_skills,
    }
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
