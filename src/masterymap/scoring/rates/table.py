"""The table of rates."""

import numpy as np
import pandas as pd

from masterymap.inference.posterior import PatternPosterior, StudentPosterior, TraitPosterior
from masterymap.models.base import Model
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.scoring.rates.counts import count_masters
from masterymap.scoring.rates.intervals import compute_rate_interval, compute_threshold_variance
from masterymap.scoring.rates.pattern_model import build_fluency_rate_models, build_pattern_rate_model
from masterymap.scoring.rates.rate_model import RateModel
from masterymap.scoring.rates.trait_model import TraitRateModel
from masterymap.scoring.rates.tree import sum_by_parent
from masterymap.scoring.rates.units import KEYS, UnitPartition, partition_students

COLUMNS = [*KEYS, "skill", "measure", "n", "rate", "low", "high"]

MISFIT = 0.2
"""Groups do not differ exactly by a random effect, so pooling's correction to the plain average has this
relative standard error. It matters only for thousands of students, where other errors vanish."""


def build_rates_table(
    model: Model,
    draws: Floats,
    calibration_students: int,
    posterior: StudentPosterior,
    tested: Booleans,
    students: pd.DataFrame,
    groups: list[str],
    threads: int = 1,
    calibration_group: bool = False,
) -> pd.DataFrame:
    """For each unit and skill, the share of its tested students who have mastered it, with a 90% interval.

    Args:
        model: The model of the calibration that gave `posterior`.
        draws: That calibration's draws × parameters.
        calibration_students: The size of its group.
        posterior: The students' posterior.
        tested: Students × skills.
        students: Their `school_id` and, where known, `district_id`, `class_id` and `groups`.
        groups: The columns of `students` that hold demographic groups.
        threads: The number of threads.
        calibration_group: Whether the calibration was fitted to these students.
    """
    if students.empty:
        return pd.DataFrame(columns=COLUMNS)
    units = partition_students(students.reset_index(drop=True), groups)
    partitions = [*units.nested, *(partition for levels in units.crossed for partition in levels)]

    def estimate_rates(rate_model: RateModel) -> list[Floats]:
        """For each partition: (n, rate, low, high) × units × skills."""
        threshold_variance = compute_threshold_variance(rate_model, calibration_students)
        counted = rate_model.tested.astype(float)
        plain, estimates = counted * rate_model.probability, []
        counts = count_masters(rate_model, units, calibration_group, threads)
        for partition, (masters, variance) in zip(partitions, counts, strict=True):
            count = sum_by_parent(counted, partition.unit)
            misfit = MISFIT * (masters - sum_by_parent(plain, partition.unit))
            interval = compute_rate_interval(count, masters, variance + misfit**2, threshold_variance)
            estimates.append(np.array([count, *interval]))
        return estimates

    if isinstance(posterior, TraitPosterior):
        assert isinstance(model, HigherOrderIRT)
        measures = {"mastery": estimate_rates(TraitRateModel(model, draws, posterior, tested))}
    else:
        assert isinstance(posterior, PatternPosterior)
        measures = {"mastery": estimate_rates(build_pattern_rate_model(model, draws, posterior, tested))}
        if posterior.p_fluent is not None:
            by_skill = map(
                estimate_rates, build_fluency_rate_models(model, draws, posterior.p_fluent, tested)
            )
            # Fluency implies mastery, so each figure for fluency is at most that for mastery.
            pairs = zip(zip(*by_skill, strict=True), measures["mastery"], strict=True)
            measures["fluent"] = [np.minimum(np.concatenate(parts, axis=2), limit) for parts, limit in pairs]
    return _build_rows(partitions, model.design.skills, measures)


def _build_rows(
    partitions: list[UnitPartition], skills: tuple[str, ...], measures: dict[str, list[Floats]]
) -> pd.DataFrame:
    """A row for each of `measures`, listed unit of `partitions` and skill, in that order."""
    keys = pd.concat([partition.keys for partition in partitions], ignore_index=True)
    keys = keys.reindex(columns=KEYS).astype("string")
    figures = [
        estimate[:, partition.keys.index]
        for estimates in measures.values()
        for partition, estimate in zip(partitions, estimates, strict=True)
    ]
    count, rate, low, high = np.concatenate(figures, axis=1).reshape(4, -1)
    measure, unit, skill = np.indices((len(measures), len(keys), len(skills))).reshape(3, -1)
    return (
        keys.take(unit)
        .reset_index(drop=True)
        .assign(
            skill=pd.array(skills, "string").take(skill),
            measure=pd.array(list(measures), "string").take(measure),
            n=count.astype(np.int64),
            rate=rate,
            low=low,
            high=high,
        )
    )
