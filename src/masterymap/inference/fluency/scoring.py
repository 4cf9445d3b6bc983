"""Students' results under stored draws."""

from dataclasses import replace

import numpy as np

from masterymap.inference.fluency.posterior import enumerate_student_posteriors
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.fluency import FluencyModel
from masterymap.numerics.arrays import Floats, Points, Singles
lazy from masterymap.inference.fluency.skillwise.student_chains import sample_student_posteriors


def compute_student_posteriors(
    model: FluencyModel, draws: Floats, steps: Points, log_times: Singles, threads: int
) -> PatternPosterior:
    """The posteriors for `steps` and `log_times` under `draws` of `model`, on `threads` threads.

    `speed` is NaN for a student with no usable time.
    """
    compute = enumerate_student_posteriors if model.is_enumerated else sample_student_posteriors
    posterior, has_time = compute(model, draws, steps, log_times, threads), ~np.isnan(log_times)
    assert posterior.speed is not None
    speed = np.where(has_time.any(axis=1), posterior.speed, np.nan)
    return replace(posterior, speed=speed, timed=has_time.astype(np.float32) @ (model.design.q != 0) > 0)
