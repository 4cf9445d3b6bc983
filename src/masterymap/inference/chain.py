"""What the gate asks of a sampler."""

from typing import NamedTuple, Protocol

import numpy as np

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads


class DrawBlock(NamedTuple):
    """Consecutive stored draws of one chain."""

    draws: Floats
    """Draws × parameters."""
    deviance: Floats
    """-2 log-likelihood at each draw, or NaN where the sampler does not know it."""
    divergences: int = 0


class MarkovChain(Protocol):
    """One Markov chain with a generator of its own. Chains run on threads, so the work must be in kernels."""

    state: object
    """All that changes as the chain runs, generator included. It is pickled, and assigned to resume."""

    def warm_up(self) -> None:
        """Move from a dispersed start to the posterior, and tune."""

    def advance(self, draws: int, thin: int) -> DrawBlock:
        """Take `draws * thin` steps and keep the last of every `thin`."""


def warm_up_chains(chains: list[MarkovChain], threads: int) -> None:
    map_in_threads(lambda chain: chain.warm_up(), chains, threads)


def select_evenly_spaced(rows: np.ndarray, max_count: int) -> np.ndarray:
    """Up to `max_count` evenly spaced rows. Of chains laid end to end, each gives its share."""
    count = min(max_count, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]
