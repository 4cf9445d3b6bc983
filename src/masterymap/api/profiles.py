"""`Fit.profiles`: each student's posterior over attribute profiles, as a data frame."""

import numpy as np
import pandas as pd
from scipy import sparse

from masterymap.evidence.posteriors import sample_profiles, sum_profile_weights
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import compute_reported_posterior
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.design import ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT

_TRAIT_SAMPLES = 512


def build_profile_table(
    calibration: Calibration,
    student_ids: pd.Index,
    responses: ResponseMatrix,
    min_probability: float,
    seed: int,
    threads: int,
) -> pd.DataFrame:
    """See `Fit.profiles`. `student_ids` label the rows of `responses`, and `seed` draws the traits."""
    model, design = calibration.model, calibration.design
    if isinstance(model, HigherOrderIRT):
        values = model.summarize_draws(calibration.draws)
        posterior = sample_profiles(model, values, responses.steps, _TRAIT_SAMPLES, seed, threads)
    else:
        reported = compute_reported_posterior(calibration, responses, threads)
        assert isinstance(reported, PatternPosterior)
        posterior = sum_profile_weights(design, reported.patterns, reported.weights)
    entries = sparse.coo_array(posterior.weights)
    order = np.lexsort((-entries.data, entries.row))
    order = order[entries.data[order] > min_probability]
    labels = [
        "".join(map(str, row))
        for row in design.decode_patterns(posterior.components.pattern).astype(int).tolist()
    ]
    return pd.DataFrame(
        {
            "student_id": student_ids[entries.row[order]],
            "profile": pd.Index(labels, dtype="str")[entries.col[order]],
            "probability": entries.data[order].astype(float),
        }
    )
