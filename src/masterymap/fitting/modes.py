"""Continuous skills at the posterior mode, for checks that refit a model and need no draws."""

from masterymap.config.fit import FitSettings
from masterymap.fitting.candidates import CandidateModels
from masterymap.fitting.selection import select_specification
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.numerics.arrays import Floats


def fit_hoirt_mode(
    design: AssessmentDesign, responses: ResponseMatrix, seed: int, threads: int, guessing: bool | None = None
) -> tuple[HigherOrderIRT, Floats]:
    """The model and its mode, as a draw.

    Args:
        design: The test.
        responses: The students to fit.
        seed: Seeds the importance points, where items have several skills.
        threads: The number of threads.
        guessing: Whether steps have a lower asymptote. By default BIC decides.
    """
    candidates = CandidateModels(design, responses, seed, threads)
    if guessing is None:
        guessing = select_specification("hoirt", candidates, FitSettings()).specification.guessing
    optimizer = candidates.optimize_traits(ModelSpecification("hoirt", guessing=guessing))
    return optimizer.model, optimizer.values
