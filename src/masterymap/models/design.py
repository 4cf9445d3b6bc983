"""A test as the models see it: binary steps, the skills that each needs, and the answers to them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from masterymap.numerics.arrays import NOT_PRESENTED, Booleans, Floats, Integers, PatternCodes, Points


@dataclass(frozen=True, eq=False)
class AssessmentDesign:
    """An item worth m points is m binary steps, each presented only if the one before was passed."""

    items: tuple[str, ...]
    skills: tuple[str, ...]
    q: NDArray[np.int8]
    """Items × skills. 0 or 1, or integer weights for the LLTM."""
    points: NDArray[np.int8]
    """The most that each item can earn."""
    prerequisites: tuple[tuple[int, int], ...] = ()
    """Pairs (before, after) of skill numbers: nobody has mastered `after` without `before`."""

    @cached_property
    def step_item(self) -> Integers:
        return np.repeat(np.arange(len(self.items)), self.points)

    @cached_property
    def step_number(self) -> Integers:
        """1 for an item's first step, 2 for its second."""
        return np.concatenate([np.arange(1, step_count + 1) for step_count in self.points.tolist()])

    @cached_property
    def steps(self) -> tuple[str, ...]:
        """A first step has its item's name, and a second is `ITEM#2`."""
        pairs = zip(self.step_item, self.step_number, strict=True)
        return tuple(self.items[item] + (f"#{number}" if number > 1 else "") for item, number in pairs)

    @cached_property
    def step_q(self) -> Booleans:
        """Steps × skills."""
        return self.q[self.step_item] != 0

    @cached_property
    def item_codes(self) -> PatternCodes:
        """The skills that each item needs, as a pattern."""
        return self.encode_patterns(self.q != 0)

    @cached_property
    def patterns(self) -> PatternCodes:
        """Every pattern that the prerequisites allow, in rising order."""
        codes = np.arange(1 << len(self.skills), dtype=np.uint32)
        return codes[self.find_allowed(codes)]

    def find_allowed(self, codes: PatternCodes) -> Booleans:
        allowed = np.ones(codes.shape, dtype=bool)
        for before, after in self.prerequisites:
            allowed &= (codes >> before & 1) >= (codes >> after & 1)
        return allowed

    @cached_property
    def prerequisite_closure(self) -> Booleans:
        """Skills × skills: each row marks the skill itself and its prerequisites, however indirect."""
        depends = np.eye(len(self.skills), dtype=bool)
        for _ in self.skills:
            for before, after in self.prerequisites:
                depends[after] |= depends[before]
        return depends

    def enforce_prerequisites(self, codes: PatternCodes) -> PatternCodes:
        """Patterns less every skill that lacks a prerequisite."""
        closed = np.zeros_like(codes)
        for skill, required in enumerate(self.encode_patterns(self.prerequisite_closure)):
            closed |= ((codes & required) == required).astype(np.uint32) << np.uint32(skill)
        return closed

    def encode_patterns(self, mastery: Booleans) -> PatternCodes:
        """The inverse of `decode_patterns`."""
        return (mastery @ (1 << np.arange(len(self.skills)))).astype(np.uint32)

    def decode_patterns(self, codes: PatternCodes) -> Booleans:
        """Patterns spelled out, with one more axis for the skills."""
        return (codes[..., None] >> np.arange(len(self.skills), dtype=np.uint32) & 1).astype(bool)

    def to_steps(self, points: Points) -> NDArray[np.int8]:
        """Students × items of points as students × steps of 1, 0 and NOT_PRESENTED."""
        remaining = points[:, self.step_item] - (self.step_number - 1).astype(np.int8)
        return np.ascontiguousarray(np.clip(remaining, NOT_PRESENTED, 1))

    def to_points(self, steps: NDArray[np.integer] | Booleans) -> NDArray[np.int8]:
        """The points earned by an outcome for every step: an item's steps count until the first miss."""
        points = np.zeros((len(steps), len(self.items)), dtype=np.int8)
        for step, (item, number) in enumerate(zip(self.step_item, self.step_number, strict=True)):
            points[:, item] += (steps[:, step] == 1) & (points[:, item] == number - 1)
        return points

    def compute_step_points(self, probabilities: Floats) -> Floats:
        """The probability of earning each step's point, from `probabilities` of passing it once reached.

        The last axis runs over steps.
        """
        earned = probabilities.copy()
        for step in np.flatnonzero(self.step_number > 1).tolist():
            earned[..., step] *= earned[..., step - 1]
        return earned

    @cached_property
    def share_weights(self) -> Floats:
        """Steps × skills: the share of each skill's points that a step is worth."""
        return self.step_q / np.maximum(self.step_q.sum(axis=0), 1)

    def compute_shares(self, probabilities: Floats) -> Floats:
        """The expected share of each skill's points, from `probabilities` whose last axis runs over steps."""
        return self.compute_step_points(probabilities) @ self.share_weights

    def find_presented(self, steps: Points) -> Booleans:
        """Students × items."""
        return steps[:, self.step_number == 1] != NOT_PRESENTED

    def compute_points_earned(self, steps: Points) -> Points:
        """The inverse of `to_steps`."""
        return np.where(self.find_presented(steps), self.to_points(steps), np.int8(NOT_PRESENTED))


@dataclass(frozen=True, eq=False)
class ResponseMatrix:
    steps: Points
    """Students × steps: 1, 0 or NOT_PRESENTED."""
    seconds: Floats | None = None
    """Students × items, NaN where there is no usable time."""

    def select(self, students: Integers) -> ResponseMatrix:
        return ResponseMatrix(self.steps[students], None if self.seconds is None else self.seconds[students])
