"""What an engine offers: chains over a model's posterior, and students' results under its draws."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from masterymap.inference.chain import MarkovChain, warm_up_chains
from masterymap.inference.posterior import StudentPosterior
from masterymap.models.base import Model
from masterymap.models.design import ResponseMatrix
from masterymap.numerics.arrays import Floats


class InferenceEngine(ABC):
    """A model with the answers that it is fitted to."""

    first_draws = 250
    """Steps of each chain before the gate first looks."""

    def __init__(self, model: Model, answers: ResponseMatrix) -> None:
        self.model = model
        self.answers = answers

    @abstractmethod
    def create_chains(self, seeds: list[np.random.SeedSequence], threads: int) -> list[MarkovChain]:
        """One chain for each seed, not yet warmed up."""

    def warm_up(self, chains: list[MarkovChain], threads: int) -> None:
        """Override this where chains tune better together."""
        warm_up_chains(chains, threads)

    @abstractmethod
    def summarize_fit(self, draws: Floats, deviance: Floats, threads: int) -> dict[str, Any]:
        """What `summary.json` says of the stored draws (draws × parameters), such as `dic`.

        `max_log_likelihood` is that of the accuracy alone with students marginalized out, so that BIC can be
        set beside the 2PL's and the 3PL's. A figure that cannot be computed is None.
        """

    @staticmethod
    @abstractmethod
    def compute_student_posterior(
        model: Model, draws: Floats, answers: ResponseMatrix, threads: int
    ) -> StudentPosterior:
        """Any students' results under stored draws (draws × parameters)."""
