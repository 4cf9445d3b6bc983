"""Anchor items: a new form put on an earlier calibration's scales, after a check for drift."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import least_squares

from masterymap.errors import InputError
from masterymap.fitting.calibration import Calibration
from masterymap.models.ability import AbilityScale
from masterymap.models.base import Model
from masterymap.models.design import AssessmentDesign
from masterymap.models.fluency import FluencyModel
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.mixture import MixtureModel
from masterymap.models.parameters import unconstrain_parameters
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.quasirandom import generate_normal_points
from masterymap.schemas.fit import LinkSummary
from masterymap.text import format_name_list

MIN_ANCHORS = 3
MIN_ANCHORS_PER_SKILL = 2
# An anchor has drifted where its two curves differ by this much, root mean square, and by more than noise.
DRIFT_THRESHOLD = 0.06
_DRIFT_STANDARD_ERRORS = 3.5
_REFERENCE_SAMPLE_SIZE = 4000
_REFERENCE_POINT_COUNT = 256

type GapFunction = Callable[[Integers, Integers], Floats]
"""From the anchors' steps on the new form and on the earlier one, to the distance between each pair of
curves.
"""


@dataclass(frozen=True)
class AnchorLink:
    """What the anchors allow. With a `reason`, the forms are not linked."""

    earlier: Calibration
    stable: dict[str, str]
    """The anchors that did not drift: this form's id, and the earlier one's."""
    gaps: dict[str, float]
    ability: AbilityScale
    """The new form's items and students on the earlier ability scale."""
    reason: str | None

    @property
    def is_linked(self) -> bool:
        return self.reason is None

    def summarize(self) -> LinkSummary:
        return {
            "to": self.earlier.id,
            "linked": self.is_linked,
            "reason": self.reason,
            "gaps": self.gaps,
            "drifted": [item for item in self.gaps if item not in self.stable],
            "ability_mean": self.ability.mean,
            "ability_sd": self.ability.sd,
        }

    def set_anchor_priors(self, model: Model) -> None:
        """Give each stable anchor's parameters in `model` their earlier posterior as a normal prior."""
        earlier_model = self.earlier.model
        pairs = pair_anchor_steps(model.design, earlier_model.design, self.stable)
        if isinstance(model, HigherOrderIRT | FluencyModel):
            assert isinstance(earlier_model, HigherOrderIRT | FluencyModel)
            model.anchor_draws = {
                new: self.earlier.draws[:, earlier_model.get_step_parameters(old)] for new, old in pairs
            }
            return
        assert isinstance(model, MixtureModel) and isinstance(earlier_model, MixtureModel)
        points = unconstrain_parameters(earlier_model.priors, earlier_model.to_free(self.earlier.draws))
        priors = model.priors
        for new_step, old_step in pairs:
            new, old = model.get_step_parameters(new_step), earlier_model.get_step_parameters(old_step)
            priors.mean[new], priors.sd[new] = points[:, old].mean(axis=0), points[:, old].std(axis=0)
            priors.alpha[new] = priors.beta[new] = 1


def check_anchors(design: AssessmentDesign, earlier: Calibration, items: dict[str, str]) -> None:
    """Raise `InputError` unless `items` maps items of `design` to like items of the `earlier` calibration."""
    old = earlier.design
    if unknown := [item for item in items if item not in design.items]:
        raise InputError(
            f"`link` names {format_name_list(unknown)}, which this form lacks. Put its ids on the left."
        )
    if unknown := [item for item in items.values() if item not in old.items]:
        raise InputError(
            f"`link` names {format_name_list(unknown)}, which the earlier form lacks. Fix the ids."
        )
    if len(set(items.values())) < len(items):
        raise InputError("`link` gives one earlier item to two anchors. Give each its own.")
    if design.skills != old.skills or set(design.prerequisites) != set(old.prerequisites):
        raise InputError(
            f"linked forms need the same skills and prerequisites. Use the earlier form's, in its order: "
            f"{format_name_list(old.skills, 24)}."
        )
    for item, old_item in items.items():
        j, k = design.items.index(item), old.items.index(old_item)
        if design.points[j] != old.points[k] or (design.q[j] != old.q[k]).any():
            raise InputError(
                f"anchor {item} has other skills or points than it had as {old_item}. Match them."
            )


def link_forms(
    design: AssessmentDesign,
    ability: AbilityScale,
    unlinked: tuple[Model, Floats] | None,
    response_counts: Integers,
    earlier: Calibration,
    items: dict[str, str],
) -> AnchorLink:
    """Drop the anchor that drifted most until none has, and link ability on the rest by Haebara's method.

    Args:
        design: The new form.
        ability: Its ability model, fitted alone.
        unlinked: Its skill model and a draw of it, fitted alone, by which drift is judged. None where skills
            add no value: drift is then judged by the ability curves.
        response_counts: The number of responses to each step.
        earlier: The calibration to link to.
        items: Each anchor's id on the new form, with its id on the earlier one.
    """
    stable, gaps = dict(items), {}
    compute_skill_gaps = unlinked and _build_gap_function(*unlinked, earlier)
    while True:
        new, old = np.array(pair_anchor_steps(design, earlier.design, stable)).T
        linked_ability, step_gaps = _link_by_haebara(ability, new, earlier.ability, old)
        if compute_skill_gaps:
            step_gaps = compute_skill_gaps(new, old)
        standard_error = np.sqrt(0.25 / np.maximum(response_counts[new], 1) + 0.25 / earlier.students)
        names = np.array(design.items)[design.step_item[new]]
        gaps.update({item: float(step_gaps[names == item].max()) for item in stable})
        excess = step_gaps - np.maximum(DRIFT_THRESHOLD, _DRIFT_STANDARD_ERRORS * standard_error)
        if excess.max() <= 0:
            break
        del stable[names[excess.argmax()]]
        if len(stable) < MIN_ANCHORS:
            break
    anchor_counts = design.q[[design.items.index(item) for item in stable]].sum(axis=0)
    reason = None
    if len(stable) < max(MIN_ANCHORS, len(items) / 2):
        reason = f"only {len(stable)} of the {len(items)} anchor items behave as they did before"
    elif (anchor_counts < MIN_ANCHORS_PER_SKILL).any():
        skills = format_name_list(np.array(design.skills)[anchor_counts < MIN_ANCHORS_PER_SKILL])
        reason = f"fewer than {MIN_ANCHORS_PER_SKILL} stable anchor items measure {skills}"
    return AnchorLink(earlier, stable, gaps, ability if reason else linked_ability, reason)


def _build_gap_function(model: Model, values: Floats, earlier: Calibration) -> GapFunction:
    """The gaps between the curves of the draw `values` of `model` and those of `earlier`."""
    earlier_model = earlier.model
    if isinstance(model, HigherOrderIRT) and isinstance(earlier_model, HigherOrderIRT):
        return _build_trait_gap_function(
            model, values, earlier_model, earlier_model.summarize_draws(earlier.draws)
        )
    rng, earlier_values = np.random.default_rng(0), earlier.draws.mean(axis=0)
    students = earlier_model.simulate(earlier_values, rng.standard_normal(_REFERENCE_SAMPLE_SIZE), rng)
    if isinstance(model, FluencyModel) and isinstance(earlier_model, FluencyModel):
        now = model.compute_step_probabilities(values, students.latent["level"])
        before = earlier_model.compute_step_probabilities(earlier_values, students.latent["level"])
    else:
        assert isinstance(model, MixtureModel) and isinstance(earlier_model, MixtureModel)
        theta = students.latent.get("theta", np.zeros(_REFERENCE_SAMPLE_SIZE))
        now = model.compute_step_probabilities(values, students.pattern, theta)
        before = earlier_model.compute_step_probabilities(earlier_values, students.pattern, theta)
    return lambda new, old: np.sqrt(((now[:, new] - before[:, old]) ** 2).mean(axis=0))


def _build_trait_gap_function(
    model: HigherOrderIRT, values: Floats, earlier_model: HigherOrderIRT, earlier_values: Floats
) -> GapFunction:
    """Each skill is rescaled on its own, so that a group's growth in one skill is not taken for drift."""
    points = generate_normal_points(_REFERENCE_POINT_COUNT, len(model.design.skills) + 1)
    parameters, earlier = model.get_parameters(values), earlier_model.get_parameters(earlier_values)
    traits = parameters.compose_traits(points[:, 0], points[:, 1:])
    now = parameters.compute_probabilities(traits)

    def compute_gaps(new: Integers, old: Integers) -> Floats:
        def compute_residuals(scale: Floats) -> Floats:
            mean, log_sd = np.split(scale, 2)
            return now[:, new] - earlier.compute_probabilities(mean + np.exp(log_sd) * traits)[:, old]

        start = np.concatenate([earlier.mean, np.log(earlier.sd)])
        scale = least_squares(lambda scale: compute_residuals(scale).ravel(), start).x
        return np.sqrt((compute_residuals(scale) ** 2).mean(axis=0))

    return compute_gaps


def _link_by_haebara(
    ability: AbilityScale, new: Integers, earlier: AbilityScale, old: Integers
) -> tuple[AbilityScale, Floats]:
    """The rescaling that best matches the anchors' curves to their earlier ones, and each step's gap."""
    theta, weight = ability.build_nodes()

    def compute_residuals(line: Floats) -> Floats:
        before = earlier.compute_probabilities(line[0] + np.exp(line[1]) * theta)[old]
        return (ability.compute_probabilities(theta)[new] - before) * np.sqrt(weight)

    line = least_squares(lambda line: compute_residuals(line).ravel(), [earlier.mean, np.log(earlier.sd)]).x
    mean, sd = float(line[0]), float(np.exp(line[1]))
    linked = AbilityScale(ability.a / sd, mean + sd * ability.b, ability.c, mean, sd)
    return linked, np.linalg.norm(compute_residuals(line), axis=1)


def pair_anchor_steps(
    design: AssessmentDesign, old: AssessmentDesign, items: dict[str, str]
) -> list[tuple[int, int]]:
    """For each step of the anchors in `items`, its index in `design` and in the earlier design, `old`."""

    def list_steps(form: AssessmentDesign, item: str) -> list[int]:
        return np.flatnonzero(form.step_item == form.items.index(item)).tolist()

    return [
        pair
        for item, old_item in items.items()
        for pair in zip(list_steps(design, item), list_steps(old, old_item), strict=True)
    ]
