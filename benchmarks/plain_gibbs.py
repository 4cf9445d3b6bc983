"""The baseline for the many-skills engine: the textbook Gibbs sampler of the reduced model, in Numba.

A sweep draws each student's skills one by one, their traits (truncated normals) and their factor, then
each cut-off and loading given the skills, and each item parameter, by Metropolis steps. The
model and priors are those of the engine.
"""

import math

import numba
import numpy as np
from scipy.special import ndtri

from masterymap.inference.chain import DrawBlock

TOP_LOADING = 0.97
compiled = numba.njit(cache=True, fastmath=True, error_model="numpy")


class PlainChain:
    def __init__(self, model, answers, seed):
        self.rng, self.steps, self.state = np.random.default_rng(seed), answers.steps, None
        self.q = np.ascontiguousarray(model.design.step_q)
        (items, skills), students = self.q.shape, len(self.steps)
        pi, r, prevalence, self.loading = np.split(
            model.draw_typical_values(self.rng), np.cumsum([items, self.q.sum(), skills])
        )
        self.pi, self.r, self.cut = pi, np.ones((items, skills)), ndtri(prevalence)
        self.r[self.q] = r
        self.mastered = self.rng.random((students, skills)) < prevalence
        self.factor = self.rng.standard_normal(students)

    def warm_up(self):
        self.advance(1, 500)

    def advance(self, draws, thin):
        kept = []
        for _ in range(draws):
            for _ in range(thin):
                _update_students(
                    self.steps,
                    self.q,
                    self.pi,
                    self.r,
                    self.cut,
                    self.loading,
                    self.mastered,
                    self.factor,
                    self.rng,
                )
                _update_structure(self.cut, self.loading, self.mastered, self.factor, self.rng)
                _update_items(self.steps, self.q, self.pi, self.r, self.mastered, self.rng)
            prevalence = [_compute_cdf(cut) for cut in self.cut]
            kept.append(np.concatenate([self.pi, self.r[self.q], prevalence, self.loading]))
        return DrawBlock(np.array(kept), np.full(draws, np.nan))


@compiled
def _compute_cdf(z):
    return 0.5 * math.erfc(-z / math.sqrt(2))


@compiled
def _draw_above(low, rng):
    """A standard normal beyond `low`, by rejection from a normal or an exponential."""
    while True:
        if low < 0.3:
            z = rng.standard_normal()
            if z > low:
                return z
        else:
            rate = (low + math.sqrt(low * low + 4)) / 2
            z = low + rng.standard_exponential() / rate
            if rng.standard_exponential() > (z - rate) ** 2 / 2:
                return z


@compiled
def _update_students(steps, q, pi, r, cut, loading, mastered, factor, rng):
    items_of = [np.flatnonzero(q[:, k]) for k in range(q.shape[1])]
    spread, chance = np.sqrt(1 - loading**2), np.empty(len(pi))
    precision = 1 + np.sum(loading**2 / spread**2)
    for i in range(len(steps)):
        chance[:] = pi
        for k, items in enumerate(items_of):
            if not mastered[i, k]:
                for j in items:
                    chance[j] *= r[j, k]
        pull = 0.0
        for k, items in enumerate(items_of):
            z = (loading[k] * factor[i] + cut[k]) / spread[k]
            yes = _compute_cdf(z)
            no = 1 - yes
            for j in items:
                with_skill = chance[j] if mastered[i, k] else chance[j] / r[j, k]
                chance[j] = with_skill
                if steps[i, j] == 1:
                    no *= r[j, k]
                elif steps[i, j] == 0:
                    yes, no = yes * (1 - with_skill), no * (1 - with_skill * r[j, k])
            mastered[i, k] = rng.random() * (yes + no) < yes
            if not mastered[i, k]:
                for j in items:
                    chance[j] *= r[j, k]
            own = _draw_above(-z, rng) if mastered[i, k] else -_draw_above(z, rng)
            pull += (loading[k] * factor[i] + spread[k] * own) * loading[k] / spread[k] ** 2
        factor[i] = pull / precision + rng.standard_normal() / math.sqrt(precision)


@compiled
def _compute_skill_density(cut, loading, mastered, factor):
    if not 0 < loading < TOP_LOADING:
        return -1e300
    total = (
        math.log(_compute_cdf(cut) * _compute_cdf(-cut) * loading * (TOP_LOADING - loading)) - cut * cut / 2
    )
    product, sharpness = 1.0, 1 / math.sqrt(1 - loading * loading)
    for i in range(len(factor)):
        product *= _compute_cdf((loading * factor[i] + cut) * (sharpness if mastered[i] else -sharpness))
        if product < 1e-200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@compiled
def _update_structure(cut, loading, mastered, factor, rng):
    size = 1 / math.sqrt(len(factor))
    for k in range(len(cut)):
        new_cut = cut[k] + 1.7 * size * rng.standard_normal()
        new_loading = loading[k] + 1.0 * size * rng.standard_normal()
        gain = _compute_skill_density(new_cut, new_loading, mastered[:, k], factor)
        if (
            gain - _compute_skill_density(cut[k], loading[k], mastered[:, k], factor)
            > -rng.standard_exponential()
        ):
            cut[k], loading[k] = new_cut, new_loading


@compiled
def _compute_item_density(values, counts):
    total = 0.0
    for cell in range(len(counts)):
        chance = values[0]
        for slot in range(len(values) - 1):
            chance *= 1.0 if cell >> slot & 1 else values[slot + 1]
        total += counts[cell, 2] * math.log(chance) + counts[cell, 1] * math.log(1 - chance)
    return total


@compiled
def _update_items(steps, q, pi, r, mastered, rng):
    for j in range(len(pi)):
        skills = np.flatnonzero(q[j])
        counts = np.zeros((1 << len(skills), 3))
        for i in range(len(steps)):
            cell = 0
            for slot, k in enumerate(skills):
                cell |= mastered[i, k] << slot
            counts[cell, steps[i, j] + 1] += 1
        values = np.append(pi[j], r[j][skills])
        density = _compute_item_density(values, counts)
        for turn in range(3 * len(values)):
            place = turn % len(values)
            before = values[place]
            values[place] += (2.5 if place else 1.0) * rng.standard_normal() / math.sqrt(len(steps))
            proposed = _compute_item_density(values, counts) if 0 < values[place] < 1 else -1e300
            if proposed - density > -rng.standard_exponential():
                density = proposed
            else:
                values[place] = before
        pi[j] = values[0]
        for slot, k in enumerate(skills):
            r[j, k] = values[slot + 1]
