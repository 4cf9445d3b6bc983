"""The kernels that every tracker has. The test loop is compiled once for each class of tracker."""

from masterymap.cat.posteriors import factorized, patterns, traits
from masterymap.cat.posteriors.factorized import FactorizedTracker
from masterymap.cat.posteriors.marginal_selection import multiply_modal_marginals
from masterymap.cat.posteriors.patterns import PatternTracker
from masterymap.cat.posteriors.traits import TraitTracker
from masterymap.numerics.dispatch import dispatch_on_type

type SkillTracker = PatternTracker | TraitTracker | FactorizedTracker

_MODULES = {PatternTracker: patterns, TraitTracker: traits, FactorizedTracker: factorized}

reset_skills = dispatch_on_type({kind: module.reset_tracker for kind, module in _MODULES.items()})
"""`(tracker)`: set the posterior to the prior."""

update_skills = dispatch_on_type({kind: module.update_tracker for kind, module in _MODULES.items()})
"""`(tracker, item, points, is_last)`: condition on a response.

With `is_last`, an approximate posterior is refined so that it does not depend on the order of the items.
"""

select_for_skills = dispatch_on_type({kind: module.select_candidate for kind, module in _MODULES.items()})
"""`(tracker, information, candidates)`: the index in `candidates` of the best item.

`information` is each item's Fisher information about ability. Ties go to the earlier item.
"""

compute_modal_probability = dispatch_on_type(
    dict.fromkeys(_MODULES, multiply_modal_marginals) | {PatternTracker: patterns.get_modal_probability}
)
"""`(tracker)`: the posterior probability of the most probable skill pattern."""
