"""The convergence gate: chains are extended, never restarted, until their stored draws pass."""

import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from masterymap import progress
from masterymap.config.fit import FitSettings
from masterymap.inference.chain import DrawBlock, MarkovChain, warm_up_chains
from masterymap.inference.diagnostics import (
    ConvergenceDiagnostics,
    compute_diagnostics,
    screen_slow_parameters,
)
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads
from masterymap.storage import write_atomically

_MIN_STORED_DRAWS = 1200
"""A chain is thinned by half once it stores more than this, or than a high `min_ess` calls for."""
_BATCHES_PER_EXTENSION = 8
"""Each extension runs in this many batches, between which progress is shown and saved."""
_MONITORED_PARAMETER_COUNT = 4
"""Likely failures, and this many of the worst so far, are diagnosed first, which usually spares the rest."""
_CHECKPOINT_INTERVAL_SECONDS = 10


class PosteriorSample(NamedTuple):
    draws: Floats
    """Chains × draws × parameters."""
    deviance: Floats
    """Chains × draws."""
    thin: int
    divergences: int
    diagnostics: ConvergenceDiagnostics
    converged: bool


class SamplerCheckpoint(NamedTuple):
    """Where a long fit is saved as it runs. It resumes only a fit with the same `key`."""

    path: Path
    key: str


@dataclass
class _SamplerState:
    """Everything that a resumed run needs to end with the same draws."""

    target_count: int
    """Stored draws per chain at the next check."""
    thin: int = 1
    stored_count: int = 0
    blocks: list[list[DrawBlock]] = field(default_factory=list)
    monitored: list[int] = field(default_factory=list)
    chain_states: list[object] = field(default_factory=list)
    batches: list[int] = field(default_factory=list)


def sample_until_converged(
    chains: list[MarkovChain],
    gate: FitSettings,
    first_draws: int = 250,
    threads: int = 1,
    task: str = "Sampling",
    checkpoint: SamplerCheckpoint | None = None,
    warm_up: Callable[[list[MarkovChain], int], None] = warm_up_chains,
) -> PosteriorSample:
    """Warm the chains up, and extend them until every parameter passes or `max_draws` steps are spent.

    Args:
        chains: Chains that have not been warmed up.
        gate: The thresholds and `max_draws`.
        first_draws: The draws of each chain before the first check.
        threads: The number of threads.
        task: The label of the progress bar.
        checkpoint: Where to save the chains, and to resume them from.
        warm_up: Takes the chains and the number of threads.
    """
    max_stored = max(_MIN_STORED_DRAWS, 8 * gate.min_ess // len(chains))
    state = _load_checkpoint(chains, checkpoint)
    if state is None:
        state = _SamplerState(target_count=min(first_draws, gate.max_draws), blocks=[[] for _ in chains])
        progress.report_progress(task, 0, state.target_count)
        warm_up(chains, threads)
    last_saved = time.monotonic()
    while True:
        while state.target_count > max_stored:
            _double_thinning(state)
        state.batches = state.batches or [
            len(part)
            for part in np.array_split(range(state.target_count - state.stored_count), _BATCHES_PER_EXTENSION)
        ]
        while state.batches:
            _advance_chains(chains, state, state.batches.pop(), threads)
            progress.report_progress(task, state.stored_count * state.thin, state.target_count * state.thin)
            if checkpoint and state.batches and time.monotonic() - last_saved > _CHECKPOINT_INTERVAL_SECONDS:
                _save_checkpoint(chains, state, checkpoint)
                last_saved = time.monotonic()
        draws = np.array([_concatenate_blocks(blocks).draws for blocks in state.blocks])
        max_count = gate.max_draws // state.thin
        monitored = np.union1d(state.monitored, screen_slow_parameters(draws, 2)).astype(int)
        required_ratio = compute_diagnostics(draws[:, :, monitored]).compute_required_ratio(
            gate.max_rhat, gate.min_ess
        )
        if max(required_ratio) <= 1 or state.stored_count >= max_count:
            diagnostics = compute_diagnostics(draws, threads)
            converged = bool(diagnostics.check_thresholds(gate.max_rhat, gate.min_ess).all())
            if converged or state.stored_count >= max_count:
                joined = [_concatenate_blocks(blocks) for blocks in state.blocks]
                deviance, divergences = (
                    np.array([b.deviance for b in joined]),
                    sum(b.divergences for b in joined),
                )
                return PosteriorSample(draws, deviance, state.thin, divergences, diagnostics, converged)
            required_ratio = diagnostics.compute_required_ratio(gate.max_rhat, gate.min_ess)
            state.monitored = np.argsort(-required_ratio, kind="stable")[:_MONITORED_PARAMETER_COUNT].tolist()
        state.target_count = min(
            math.ceil(state.stored_count * min(max(1.1 * max(required_ratio), 1.2), 2)), max_count
        )


def _advance_chains(chains: list[MarkovChain], state: _SamplerState, draws: int, threads: int) -> None:
    if draws:
        new_blocks = map_in_threads(lambda chain: chain.advance(draws, state.thin), chains, threads)
        for blocks, block in zip(state.blocks, new_blocks, strict=True):
            blocks.append(block)
        state.stored_count += draws


def _double_thinning(state: _SamplerState) -> None:
    """Keep every second draw, the latest among them, so that the spacing stays even."""
    if state.stored_count:
        kept = slice(1 + state.stored_count % 2, None, 2)
        joined = map(_concatenate_blocks, state.blocks)
        state.blocks = [
            [DrawBlock(block.draws[kept], block.deviance[kept], block.divergences)] for block in joined
        ]
    state.stored_count, state.target_count, state.thin = (
        state.stored_count // 2,
        state.target_count // 2,
        2 * state.thin,
    )


def _concatenate_blocks(blocks: list[DrawBlock]) -> DrawBlock:
    draws, deviance, divergences = zip(*blocks, strict=True)
    return DrawBlock(np.concatenate(draws), np.concatenate(deviance), sum(divergences))


def _save_checkpoint(chains: list[MarkovChain], state: _SamplerState, checkpoint: SamplerCheckpoint) -> None:
    state.chain_states = [chain.state for chain in chains]
    with write_atomically(checkpoint.path) as temporary_path, temporary_path.open("wb") as file:
        file.write(checkpoint.key.encode() + b"\n")
        pickle.dump(state, file)


def _load_checkpoint(chains: list[MarkovChain], checkpoint: SamplerCheckpoint | None) -> _SamplerState | None:
    if checkpoint is None or not checkpoint.path.is_file():
        return None
    with checkpoint.path.open("rb") as file:
        if file.readline() != checkpoint.key.encode() + b"\n":
            return None
        try:
            state = pickle.load(file)
        except pickle.UnpicklingError, EOFError:  # Cut short by a power failure.
            return None
    for chain, chain_state in zip(chains, state.chain_states, strict=True):
        chain.state = chain_state
    return state
