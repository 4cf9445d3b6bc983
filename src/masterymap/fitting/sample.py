"""Which students a model is fitted to: all of them, unless that would take far longer than it is worth."""

import numpy as np

from masterymap.config.fit import FitSettings
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.registry import get_capabilities, list_fitted_models
from masterymap.numerics.arrays import sample_rows

MIN_SAMPLE_STUDENTS, MIN_SAMPLE_RESPONSES = 20_000, 3000
"""A sample's students, and a step's responses in it. More would hardly change a student's result."""
_MAX_WORK = 6e8
"""Students × steps × skill patterns: a few minutes of one core."""
_MAX_PATTERNS = 512
"""With more, the students' skills are sampled too, and the work grows no further."""
_WORK_PER_TIMED_PATTERN = 60


def compute_sample_size(design: AssessmentDesign, responses: ResponseMatrix, reported_model: str) -> int:
    """The most students to fit, of those in `responses`.

    It depends on `reported_model`, the assessment's `model` setting, and not on the model that is being
    fitted, so that the models which are compared share a sample.
    """
    skill_count, capabilities = (
        len(design.skills),
        list(map(get_capabilities, list_fitted_models(reported_model))),
    )
    presented_share = max(int(np.count_nonzero(responses.steps >= 0)), 1) / responses.steps.size
    size = max(MIN_SAMPLE_STUDENTS, MIN_SAMPLE_RESPONSES / presented_share)
    if any(each.uses_times for each in capabilities):
        size = max(size, _MAX_WORK / (_WORK_PER_TIMED_PATTERN * 3**skill_count))
    elif all(each.skills != "continuous" for each in capabilities):
        size = max(size, _MAX_WORK / (len(design.steps) * min(2**skill_count, _MAX_PATTERNS)))
    return round(int(size), -3)


def draw_calibration_sample(
    design: AssessmentDesign, responses: ResponseMatrix, settings: FitSettings, reported_model: str, seed: int
) -> ResponseMatrix:
    """The rows of `responses` to fit: all, or a sample drawn with `seed`. See `compute_sample_size`."""
    size = settings.max_students or compute_sample_size(design, responses, reported_model)
    if len(responses.steps) <= size:
        return responses
    return responses.select(sample_rows(len(responses.steps), size, np.random.default_rng(seed)))
