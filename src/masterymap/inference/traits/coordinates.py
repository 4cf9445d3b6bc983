"""The unconstrained coordinates in which higher-order IRT is sampled.

A step's slope, intercept and lower asymptote trade off along a narrow, curved ridge. What the responses
determine is the height and the steepness of its curve at a pivot, so those are the coordinates:

    steepness = log of the derivative of logit P at the pivot
    height    = logit P at the pivot
    guess     = probit of c / P at the pivot

Pooled asymptotes hardly move, so they leave no ridge, and holding c fixed would be a curve in these
coordinates. With them P is replaced by (P - c) / (1 - c) in the first two, and by 1 in the last.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr, ndtri

from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.parameters import PriorArrays, constrain_parameters, unconstrain_parameters
from masterymap.numerics.arrays import Floats

MAX_COORDINATE = 12.0
MAX_GUESS_COORDINATE = 6.0
_TRAITS = np.linspace(-3.0, 3.0, 13)
_ITEM_PRIOR_SD = (0.7, 3.0, 0.7)
"""Roughly the SD that the priors imply for each coordinate."""


class TraitCoordinates(NamedTuple):
    """A point has a row of steps for each item coordinate, then the skills' parameters as `priors` transform
    them.
    """

    priors: PriorArrays
    """Of the model's parameters."""
    skill_priors: PriorArrays
    pivots: Floats
    anchor_mean: Floats
    """Item coordinates × steps. An anchor's prior is normal in these coordinates."""
    anchor_precision: Floats
    """The same shape: 0 for a step that is not an anchor."""
    separates_guess: bool
    """Whether these are the coordinates for pooled asymptotes. An anchor's prior needs the others."""

    @classmethod
    def build(cls, model: HigherOrderIRT, values: Floats) -> Self:
        """The coordinates for `model`, with each pivot where its step is most informative under the draw
        `values`.
        """
        parameters, first = model.get_parameters(values), model.item_parameter_count
        traits = parameters.mean + _TRAITS[:, None] * parameters.sd
        passing = parameters.compute_probabilities(traits).clip(1e-9, 1 - 1e-9)
        weights = (
            np.exp(-0.5 * _TRAITS[:, None] ** 2) * (passing - parameters.guess) ** 2 * (1 - passing) / passing
        )
        pivots = (weights * (traits @ parameters.weights.T)).sum(axis=0) / weights.sum(axis=0)
        mean, precision = np.zeros((2, first // len(pivots), len(pivots)))
        for step, draws in model.anchor_draws.items():
            points = _to_item_coordinates(draws[:, :, None], pivots[step : step + 1])[:, :, 0]
            mean[:, step], precision[:, step] = points.mean(axis=0), 1 / points.var(axis=0, ddof=1)
        skill_priors = PriorArrays(*(field[first:] for field in model.priors))
        separates_guess = bool(model.specification.guessing_mean) and not model.anchor_draws
        return cls(model.priors, skill_priors, pivots, mean, precision, separates_guess)

    @property
    def prior_sd(self) -> Floats:
        """Roughly each coordinate's prior SD."""
        default_precision = np.array(_ITEM_PRIOR_SD[: len(self.anchor_mean)])[:, None] ** -2
        if len(default_precision) > 2:
            # The SD of log c under its beta prior is about alpha to the power -1/2.
            alpha = self.priors.alpha[: self.anchor_mean.size].reshape(self.anchor_mean.shape)
            default_precision = default_precision * np.maximum(alpha / 4, 1)
        precision = np.where(self.anchor_precision > 0, self.anchor_precision, default_precision)
        return np.append(precision**-0.5, self.skill_priors.sd)

    def to_points(self, values: Floats) -> Floats:
        """The coordinates of one draw or of many. The last axis of `values` runs over parameters."""
        items, skills = self._split(values)
        if self.separates_guess:
            coordinates = _to_item_coordinates(items[..., :2, :], self.pivots), ndtri(items[..., 2:, :])
            points = np.concatenate(coordinates, axis=-2).reshape(*values.shape[:-1], -1)
        else:
            points = _to_item_coordinates(items, self.pivots).reshape(*values.shape[:-1], -1)
        return np.concatenate([points, unconstrain_parameters(self.skill_priors, skills)], axis=-1)

    def to_values(self, points: Floats) -> Floats:
        """The inverse of `to_points`."""
        items, skills = self._split(points)
        steepness, height, *rest = np.moveaxis(items.clip(-MAX_COORDINATE, MAX_COORDINATE), -2, 0)
        ratio = ndtr(rest[0].clip(-MAX_GUESS_COORDINATE, MAX_GUESS_COORDINATE)) if rest else 0.0
        guess, slope = ratio, np.exp(steepness)
        if not self.separates_guess:
            guess = ratio * expit(height)
            slope, height = slope * (1 - guess) / (1 - ratio), height + np.log1p(-ratio)
        families = [slope, height - slope * self.pivots, guess][: items.shape[-2]]
        return np.concatenate([*families, constrain_parameters(self.skill_priors, skills)], axis=-1)

    def _split(self, array: Floats) -> tuple[Floats, Floats]:
        size = self.anchor_mean.size
        return array[..., :size].reshape(*array.shape[:-1], *self.anchor_mean.shape), array[..., size:]


def _to_item_coordinates(items: Floats, pivots: Floats) -> Floats:
    """The last two axes of `items` are the families `a`, `intercept` and perhaps `c`, and steps."""
    slope, intercept, *rest = np.moveaxis(items, -2, 0)
    guess, logit = rest[0] if rest else 0.0, slope * pivots + intercept
    passing = guess + (1 - guess) * expit(logit)
    height = np.log(passing) - np.log((1 - guess) * expit(-logit))
    coordinates = [np.log(slope * expit(logit) / passing), height]
    return np.stack([*coordinates, ndtri(guess / passing)] if rest else coordinates, axis=-2)
