"""Posterior predictive checks: groups simulated from the posterior, on the real group's forms."""

import numpy as np

from masterymap.evidence.population import ModelPopulation
from masterymap.evidence.rest_scores import center_points
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Points
from masterymap.schemas.evidence import PredictiveChecks, PredictiveStatistic, ScoreDistribution

_REPLICATE_COUNT = 100
_MAX_BINS = 15
_TAIL_PROBABILITY = 0.01
_QUANTILES = (0.05, 0.5, 0.95)


def run_predictive_checks(
    population: ModelPopulation, points: Points, rng: np.random.Generator
) -> PredictiveChecks:
    """Summaries of `points` against those of replicates from `population`."""
    design, draws = population.design, population.calibration.draws
    max_points = int(((points >= 0) @ design.points.astype(int)).max())
    # A whole number of points to a bin, or some bins would hold more scores than others.
    bin_width = -(-(max_points + 1) // _MAX_BINS)
    edges = (np.arange(0, max_points + 1 + bin_width, bin_width) - 0.5) / max_points
    histograms, statistics = [], []
    for values in draws[np.linspace(0, len(draws) - 1, _REPLICATE_COUNT).astype(int)]:
        simulated = design.to_points(population.simulate_steps(values, len(points), rng))
        histogram, summary = _summarize_scores(design, np.where(points >= 0, simulated, points), edges)
        histograms.append(histogram)
        statistics.append(summary)
    histogram, observed = _summarize_scores(design, points, edges)
    low, median, high = np.quantile(histograms, _QUANTILES, axis=0)
    midpoints = (edges[:-1] + edges[1:].clip(max=1 + 0.5 / max_points)) / 2
    return PredictiveChecks(
        students=len(points),
        replicates=_REPLICATE_COUNT,
        distribution=ScoreDistribution(
            score=midpoints, observed=histogram, low=low, expected=median, high=high
        ),
        checks={
            name: _compare_to_replicates(value, np.array([summary[name] for summary in statistics]))
            for name, value in observed.items()
        },
    )


def _summarize_scores(
    design: AssessmentDesign, points: Points, edges: Floats
) -> tuple[Floats, dict[str, float]]:
    """The histogram of the scores over `edges`, and the test statistics by name."""
    presented, centered = points >= 0, center_points(points)
    score = np.maximum(points, 0).sum(axis=1) / np.maximum(presented @ design.points.astype(float), 1)
    required = (design.q != 0).astype(np.float32)
    item_counts = presented @ required
    # Subscores' deviations from the student's own mean: what a unidimensional model would get wrong.
    own_mean = centered.sum(axis=1) / np.maximum(presented.sum(axis=1), 1)
    deviations = centered @ required - item_counts * own_mean[:, None]
    return np.histogram(score, edges)[0] / len(score), {
        "mean": score.mean(),
        "spread": score.std(),
        "low_scores": float(np.mean(score <= 0.25)),
        "high_scores": float(np.mean(score >= 0.9)),
        "unevenness": np.sqrt((deviations**2).sum() / (item_counts**2).sum()),
    }


def _compare_to_replicates(observed: float, replicates: Floats) -> PredictiveStatistic:
    low, median, high = np.quantile(replicates, _QUANTILES)
    p = np.where(np.isclose(replicates, observed, atol=1e-6), 0.5, replicates > observed).mean()
    flagged = min(p, 1 - p) < _TAIL_PROBABILITY
    return PredictiveStatistic(observed=observed, low=low, expected=median, high=high, p=p, flagged=flagged)
