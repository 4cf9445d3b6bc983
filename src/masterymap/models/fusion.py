"""The fusion model (Hartz 2002), and the reduced model that leaves out its residual ability."""

from masterymap.models.design import AssessmentDesign
from masterymap.models.mixture import MixtureModel, Term, list_step_skills
from masterymap.models.parameters import Parameter, logistic
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_inline

SCALING = 1.7
MAX_COMPLETENESS = 3.0


def build_skill_terms(design: AssessmentDesign, step: int) -> list[Term]:
    """`pi_star`, then an `r_star` for each skill, tagged with the skill's bit."""
    name = design.steps[step]
    penalties = [
        (Parameter(f"r_star[{name},{skill}]", (0.2, 0.55)), bit)
        for skill, bit in list_step_skills(design, step)
    ]
    return [(Parameter(f"pi_star[{name}]", (0.8, 0.95)), 0), *penalties]


def build_completeness_term(design: AssessmentDesign, step: int) -> Term:
    return Parameter(f"c[{design.steps[step]}]", (0.8, 2.2), top=MAX_COMPLETENESS), 0


@njit_inline
def fill_reduced_response(
    values: Floats, tags: Integers, count: int, patterns: Integers, probabilities: Floats, slopes: Floats
) -> None:
    """The reduced model on the first `count` terms, written to the first ability node's components."""
    for p in range(len(patterns)):
        probabilities[p] = values[0]
    for t in range(1, count):
        penalty, bit = values[t], tags[t]
        for p in range(len(patterns)):
            probabilities[p] *= 1.0 if patterns[p] & bit else penalty
    for t in range(count):
        inverse, bit = 1 / values[t], tags[t]
        for p in range(len(patterns)):
            slopes[t, p] = 0.0 if patterns[p] & bit else probabilities[p] * inverse


@njit_inline
def fill_full_response(
    values: Floats,
    tags: Integers,
    count: int,
    patterns: Integers,
    theta: Floats,
    probabilities: Floats,
    slopes: Floats,
) -> None:
    """The full model: `count` skill terms, then `c`."""
    fill_reduced_response(values, tags, count, patterns, probabilities, slopes)
    size = len(patterns)
    # Last node first, since every node is scaled from the first.
    for g in range(len(theta) - 1, -1, -1):
        residual_factor = logistic(SCALING * (theta[g] + values[count]))
        for t in range(count):
            row = slopes[t, g * size :]
            for p in range(size):
                row[p] = slopes[t, p] * residual_factor
        row, completeness_slope = probabilities[g * size :], slopes[count, g * size :]
        for p in range(size):
            row[p] = probabilities[p] * residual_factor
            completeness_slope[p] = row[p] * SCALING * (1 - residual_factor)


class Fusion(MixtureModel):
    @property
    def has_residual(self) -> bool:
        return self.specification.residual

    def list_step_terms(self, step: int) -> list[Term]:
        terms = build_skill_terms(self.design, step)
        return [*terms, build_completeness_term(self.design, step)] if self.has_residual else terms

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        if tags[-1]:
            fill_reduced_response(values, tags, len(values), patterns, probabilities, slopes)
        else:
            fill_full_response(values, tags, len(values) - 1, patterns, theta, probabilities, slopes)
