"""The unified model (DiBello, Stout & Roussos 1995): the fusion model, or else another strategy.

Of an item's probabilities of applying each mastered skill only their product is identified, so that is what
is sampled, as `pi_star`, with each `r_star` the ratio of a non-master's probability to a master's.
"""

from masterymap.models.fusion import SCALING, build_completeness_term, build_skill_terms, fill_full_response
from masterymap.models.mixture import MixtureModel, Term
from masterymap.models.parameters import REAL, Parameter, logistic
from masterymap.numerics.arrays import Floats, Integers


class Unified(MixtureModel):
    notes = (
        "The unified model's chances of applying each skill are not identified one by one. Their product "
        "(pi_star) and the ratios r_star are sampled and gated, with c, d and b, which lean on their priors.",
    )

    @property
    def has_residual(self) -> bool:
        return True

    def list_step_terms(self, step: int) -> list[Term]:
        name = self.design.steps[step]
        return [
            *build_skill_terms(self.design, step),
            build_completeness_term(self.design, step),
            (Parameter(f"d[{name}]", (0.8, 0.95), alpha=16, beta=3), 0),
            (Parameter(f"b[{name}]", (-0.5, 0.5), REAL), 0),
        ]

    @staticmethod
    def response(
        values: Floats,
        tags: Integers,
        patterns: Integers,
        theta: Floats,
        probabilities: Floats,
        slopes: Floats,
    ) -> None:
        count, d, b = len(values) - 3, values[-2], values[-1]
        fill_full_response(values, tags, count, patterns, theta, probabilities, slopes)
        for g in range(len(theta)):
            other = logistic(SCALING * (theta[g] - b))
            for component in range(g * len(patterns), (g + 1) * len(patterns)):
                for t in range(count + 1):
                    slopes[t, component] *= d
                slopes[count + 1, component] = probabilities[component] - other
                slopes[count + 2, component] = -(1 - d) * SCALING * other * (1 - other)
                probabilities[component] = d * probabilities[component] + (1 - d) * other
