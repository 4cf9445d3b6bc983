"""The fluency models of Wang & Chen (2020), as reconstructed in docs/fluency.md."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from masterymap.models.base import (
    MAX_COMPONENTS,
    MixtureComponents,
    Model,
    ModelSpecification,
    SimulatedResponses,
)
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.fluency_levels import (
    LevelPatterns,
    Levels,
    SaturatedLevels,
    ThresholdLevels,
    compute_item_levels,
)
from masterymap.numerics.arrays import Booleans, Floats, Integers

MAX_ENUMERATED_SKILLS = 7
"""With more skills, students' levels are sampled one skill at a time."""
_POPULATION_SAMPLE_SIZE = 8192

# What `find_separated_skills` requires of a skill, in 95% of the draws.
MIN_DISTANCE = 2.0
"""Standard deviations between a slow and a fluent student's times: 84% are then classified correctly."""
MIN_GAIN = 0.15
"""In log seconds: 14% less time. A smaller gain is no reason to call a child slow."""
MIN_LEVEL_SHARE = 0.05
"""Of a skill's masters, at each level. With one level empty, the other is not identified."""


class FluencyParameters(NamedTuple):
    """One draw, in the form that the sampler updates in place."""

    passing: Floats
    """Steps × 3: g, 1 - s1 and 1 - s2."""
    a: Floats
    gamma: Floats
    covariance: Floats
    """Sigma 00, 01 and 11. With one speed they are sigma², 0 and 1."""
    gain: Floats
    """The location and scale of phi before truncation at 0. A shared phi has scale 0."""
    structure: Floats
    shares: Floats
    """The probability of each pattern, as `structure` implies. Empty unless the model `is_enumerated`."""


class LevelSeparation(NamedTuple):
    """For each skill, the 5% posterior quantiles of what MIN_GAIN, MIN_DISTANCE and MIN_LEVEL_SHARE bound."""

    gain: Floats
    distance: Floats
    rarer_level: Floats


class FluencyModel(Model):
    """Levels 0 (not mastered), 1 (accurate but slow) and 2 (fluent), observed in both accuracy and time."""

    notes = (
        "The forms of the speed equations and the priors are reconstructed from the abstract and appendices "
        "of Wang & Chen (2020), and may differ from the paper's.",
    )

    def __init__(self, specification: ModelSpecification, design: AssessmentDesign) -> None:
        super().__init__(specification, design)
        variant = specification.name.removeprefix("fluency-")
        self.graded = variant[0] in "24"
        self.two_speeds = variant[0] in "34"
        self.shared_gain = variant.endswith("s")
        self.is_enumerated = len(design.skills) <= MAX_ENUMERATED_SKILLS
        self.patterns = LevelPatterns(design)
        kind = SaturatedLevels if specification.structure == "saturated" else ThresholdLevels
        self.structure = kind(self.patterns)
        self.anchor_draws: dict[int, Floats] = {}
        """For each anchor step, the earlier form's draws of its `step_parameters`, which set their prior."""

    @cached_property
    def _name_groups(self) -> list[list[str]]:
        design = self.design
        return [
            [f"{name}[{step}]" for name in ("g", "s1", "s2") for step in design.steps],
            [f"a[{item}]" for item in design.items],
            [f"gamma[{item}]" for item in design.items],
            ["Sigma[00]", "Sigma[01]", "Sigma[11]"] if self.two_speeds else ["sigma"],
            ["phi"] if self.shared_gain else ["phi_mu", "phi_omega"],
            self.structure.names,
            [f"{name}[{skill}]" for name in ("prevalence", "fluent_prevalence") for skill in design.skills],
        ]

    @property
    def names(self) -> list[str]:
        return [name for group in self._name_groups for name in group]

    @property
    def n_accuracy_parameters(self) -> int:
        return 3 * len(self.design.steps) + self.structure.n_parameters

    @property
    def n_parameters(self) -> int:
        return self.n_accuracy_parameters + sum(len(group) for group in self._name_groups[1:5])

    @property
    def component_count(self) -> int:
        """Past MAX_COMPONENTS, the prerequisites are not taken into account."""
        count = 3 ** len(self.design.skills)
        return len(self.patterns.levels) if count <= MAX_COMPONENTS else count

    def get_step_parameters(self, step: int) -> Integers:
        """The indexes in a draw of `g`, `s1` and `s2` of step number `step`."""
        return step + len(self.design.steps) * np.arange(3)

    def unpack(self, values: Floats) -> FluencyParameters:
        """A copy of the draw `values` as named arrays."""
        ends = np.cumsum([len(group) for group in self._name_groups[:-1]])
        errors, a, gamma, speeds, gain, structure, _ = np.split(np.array(values, dtype=float), ends)
        g, s1, s2 = errors.reshape(3, -1)
        return FluencyParameters(
            passing=np.column_stack([g, 1 - s1, 1 - s2]),
            a=a,
            gamma=gamma,
            covariance=speeds if self.two_speeds else np.array([speeds[0] ** 2, 0.0, 1.0]),
            gain=np.append(gain, 0.0) if self.shared_gain else gain,
            structure=structure,
            shares=self.structure.compute_shares(structure) if self.is_enumerated else np.zeros(0),
        )

    def pack(self, parameters: FluencyParameters) -> Floats:
        """The inverse of `unpack`. With a leading axis on every field of `parameters`, packs many draws."""
        passing, a, gamma, covariance, gain, structure, _ = parameters
        columns = [
            passing[..., 0],
            1 - passing[..., 1],
            1 - passing[..., 2],
            a,
            gamma,
            covariance if self.two_speeds else np.sqrt(covariance[..., :1]),
            gain[..., :1] if self.shared_gain else gain,
            structure,
            self.structure.compute_prevalences(structure),
        ]
        return np.concatenate(columns, axis=-1)

    def list_components(self, values: Floats) -> MixtureComponents:
        levels, shares = self.patterns.levels, self.structure.compute_shares(self.unpack(values).structure)
        probabilities = np.ascontiguousarray(self.compute_step_probabilities(values, levels).T)
        return MixtureComponents(
            probabilities, shares, self.design.encode_patterns(levels >= 1), np.zeros(len(shares))
        )

    def compute_step_probabilities(self, values: Floats, levels: Levels) -> Floats:
        """Patterns × steps: the probability of passing at each row of `levels`, under the draw `values`."""
        step_levels = compute_item_levels(self.design, levels)[:, self.design.step_item]
        return np.take_along_axis(self.unpack(values).passing.T, step_levels, axis=0)

    def draw_example_values(self, rng: np.random.Generator) -> Floats:
        step_count, item_count = len(self.design.steps), len(self.design.items)
        structure = self.structure.draw_example_values(rng)
        parameters = FluencyParameters(
            passing=rng.uniform([0.08, 0.76, 0.88], [0.25, 0.85, 0.96], (step_count, 3)),
            a=rng.uniform(2.0, 3.5, item_count),
            gamma=rng.normal(3.45, 0.4, item_count),
            covariance=np.array([0.12, 0.02, 0.06]),
            gain=np.array([0.7, 0.15]),
            structure=structure,
            shares=np.zeros(0),
        )
        return self.pack(parameters)

    def simulate(self, values: Floats, advantage: Floats, rng: np.random.Generator) -> SimulatedResponses:
        parameters = self.unpack(values)
        levels = self.structure.draw_levels(parameters.structure, advantage, rng)
        location, scale = parameters.gain
        phi = np.full(len(levels), location)
        if not self.shared_gain:
            phi -= scale * ndtri((1 - rng.random(len(levels))) * ndtr(location / scale))
        return self.simulate_students(parameters, levels, phi, rng)

    def simulate_students(
        self, parameters: FluencyParameters, levels: Levels, phi: Floats, rng: np.random.Generator
    ) -> SimulatedResponses:
        """Responses and times under `parameters`, of students with the given `levels` and gains `phi`."""
        design, count, item_levels = self.design, len(levels), compute_item_levels(self.design, levels)
        covariance = parameters.covariance[[0, 1, 1, 2]].reshape(2, 2)
        tau = rng.multivariate_normal(np.zeros(2), covariance, count, method="cholesky")
        passed = np.empty((count, len(design.steps)), dtype=bool)
        for step, item in enumerate(design.step_item):
            passed[:, step] = rng.random(count) < parameters.passing[step, item_levels[:, item]]
        log_times = rng.standard_normal((count, len(design.items))) / parameters.a + parameters.gamma
        log_times -= self.compute_speeds(levels, tau, phi)
        latent = {"speed": tau[:, 0], "gain": phi, "level": levels, "fluent": levels == 2}
        if self.two_speeds:
            latent["mastery_speed"] = tau[:, 1]
        responses = ResponseMatrix(
            design.to_steps(design.to_points(passed)), np.exp(log_times, out=log_times)
        )
        return SimulatedResponses(responses, design.encode_patterns(levels >= 1), latent)

    def compute_gain_fractions(self, levels: Levels) -> Floats:
        """Patterns × items: G, the fraction of the gain in speed that an item shows at `levels`."""
        item_levels = compute_item_levels(self.design, levels)
        if not self.graded:
            return (item_levels == 2).astype(float)
        required = (self.design.q != 0).astype(float)
        return (item_levels >= 1) * ((levels == 2) @ required.T) / required.sum(axis=1)

    def compute_speeds(self, levels: Levels, tau: Floats, phi: Floats) -> Floats:
        """Students × items: the expected `gamma` - log time, at `levels`, speeds `tau` and gains `phi`."""
        speeds = self.compute_gain_fractions(levels) * phi[:, None]
        speeds += tau[:, :1]
        if self.two_speeds:
            speeds += tau[:, 1:] * (compute_item_levels(self.design, levels) >= 1)
        return speeds

    def compute_mean_gain(self, parameters: FluencyParameters) -> float:
        """The population mean of phi under `parameters`."""
        location, scale = parameters.gain
        if self.shared_gain:
            return float(location)
        z = location / scale
        return float(location + scale * np.exp(-0.5 * z * z - log_ndtr(z)) / np.sqrt(2 * np.pi))

    def compute_mean_log_times(self, values: Floats) -> Floats:
        """Each item's mean log time in the population, under the draw `values`."""
        parameters = self.unpack(values)
        levels, shares = self._list_population(parameters)
        fractions = (self.compute_gain_fractions(levels) * shares[:, None]).sum(axis=0)
        return parameters.gamma - self.compute_mean_gain(parameters) * fractions

    def measure_separation(self, draws: Floats) -> LevelSeparation:
        """How well the times distinguish slow from fluent under `draws` × parameters."""
        thinned, skill_count = draws[:: max(1, len(draws) // 200)], len(self.design.skills)
        gain = np.quantile([self.compute_mean_gain(self.unpack(values)) for values in thinned], 0.05)
        mastered, fluent = np.split(thinned[:, -2 * skill_count :], 2, axis=1)
        return LevelSeparation(
            gain=np.full(skill_count, gain),
            distance=gain * self._compute_distance_per_gain(self.unpack(draws.mean(axis=0))),
            rarer_level=np.quantile(np.minimum(mastered - fluent, fluent) / mastered, 0.05, axis=0),
        )

    def find_separated_skills(self, draws: Floats) -> Booleans:
        """For each skill, whether under `draws` the levels are distinct enough to call anybody slow."""
        gain, distance, rarer_level = self.measure_separation(draws)
        return (gain >= MIN_GAIN) & (distance >= MIN_DISTANCE) & (rarer_level >= MIN_LEVEL_SHARE)

    def _list_population(self, parameters: FluencyParameters) -> tuple[Levels, Floats]:
        """Every pattern with its probability or, where they are too many, a fixed sample."""
        if self.is_enumerated:
            return self.patterns.levels, parameters.shares
        size, rng = _POPULATION_SAMPLE_SIZE, np.random.default_rng(0)
        advantage = ndtri((np.arange(size) + 0.5) / size)
        return self.structure.draw_levels(parameters.structure, advantage, rng), np.full(size, 1 / size)

    def _compute_distance_per_gain(self, parameters: FluencyParameters) -> Floats:
        """The Mahalanobis distance between a master's times at level 1 and at 2, with the speed unknown."""
        (levels, shares), precision = self._list_population(parameters), parameters.a**2
        distances = np.zeros(levels.shape[1])
        for skill in np.flatnonzero(levels.any(axis=0)):
            masters = levels[:, skill] >= 1
            slow, fluent = levels[masters], levels[masters]
            slow[:, skill], fluent[:, skill] = 1, 2
            change = self.compute_gain_fractions(fluent) - self.compute_gain_fractions(slow)
            absorbed = (change @ precision) ** 2 / (precision.sum() + 1 / parameters.covariance[0])
            distances[skill] = np.average(np.sqrt(change**2 @ precision - absorbed), weights=shares[masters])
        return distances
