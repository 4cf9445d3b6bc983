"""The reported model's parameters: grouped by item, and defined for the reader."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from masterymap.reporting.technical.inputs import ParameterEstimate

_SYMBOLS = {"pi_star": "π*", "r_star": "r*"}
_ITEM_DEFINITIONS = {
    "pi_star": "The probability of success for a student who has all of the item's skills.",
    "r_star": "The factor on π* for lacking the skill: near 0 it is essential, and near 1 idle.",
    "c": "Completeness, from 0 to 3. The lower, the more the item depends on an unlisted ability.",
    "d": "The probability that a student uses the listed skills, and not another strategy.",
    "b": "The difficulty of that other strategy, on the scale of residual ability.",
    "g": "Guess: the probability of success without the item's skills.",
    "s": "Slip: the probability of failure with the item's skills.",
    "p": "The probability of success for the marked set of the item's skills.",
    "lambda": "An effect on the logit of success: the intercept, a skill's main effect, or an interaction.",
    "s1": "Slip of a slow master: the probability of failure with the item's skills, not all of them fluent.",
    "s2": "Slip of a fluent master: the probability of failure when fluent in all of the item's skills.",
    "gamma": "Time intensity: the item's mean log seconds at average speed, without fluency.",
    "a": "Time discrimination: 1 over the SD of log seconds among students of equal speed.",
    "intercept": "The logit of success, guessing aside, at a trait of 0. The higher, the easier.",
}
_CONTINUOUS_ITEM_DEFINITIONS = {
    "a": "Discrimination: the logit's rise for one SD of the trait, or of the mean of the item's traits.",
    "c": "Guessing: the probability of success at the lowest trait.",
}
_POPULATION_DEFINITIONS = {
    "prevalence": "The share of students who have mastered the skill.",
    "fluent_prevalence": "The share of students who are fluent in the skill.",
    "loading": "The correlation of the skill's trait with the factor that all skills share.",
    "residual_loading": "How strongly residual ability goes with the skills.",
    "mean": "The mean of the skill's trait, on the earlier form's scale.",
    "sd": "The SD of the skill's trait, on the earlier form's scale.",
    "cut1": "The trait, in SDs, above which the skill is mastered.",
    "cut2": "The trait, in SDs, above which the skill is fluent.",
    "sigma": "The SD of students' speed, in log seconds.",
    "Sigma": "The covariance of students' base speed (0) and extra speed on mastered items (1).",
    "phi": "The log seconds that fluency saves.",
    "phi_mu": "The location of students' gains from fluency, in log seconds: a normal truncated at 0.",
    "phi_omega": "The scale of that distribution.",
}


def select_population_parameters(parameters: Mapping[str, ParameterEstimate]) -> dict[str, ParameterEstimate]:
    """Those of `parameters` that belong to no item, except the many shares of a saturated structure."""
    excluded = {*_ITEM_DEFINITIONS, "share"}
    return {name: estimate for name, estimate in parameters.items() if _get_family(name) not in excluded}


def define_item_parameters(names: Collection[str]) -> dict[str, str]:
    """A definition, by symbol, of each family of item parameters among `names`."""
    continuous = any(_get_family(name) == "intercept" for name in names)
    return _select_definitions(
        names, _ITEM_DEFINITIONS | (_CONTINUOUS_ITEM_DEFINITIONS if continuous else {})
    )


def define_population_parameters(names: Collection[str]) -> dict[str, str]:
    """A definition, by symbol, of each family of population parameters among `names`."""
    return _select_definitions(names, _POPULATION_DEFINITIONS)


def group_by_item(
    parameters: Mapping[str, ParameterEstimate], items: Collection[str]
) -> defaultdict[str, dict[str, ParameterEstimate]]:
    """For each of `items`, its `parameters` by label.

    A name is `family[ITEM]`, with `#STEP` and `,DETAIL` after the id. An id may itself contain those marks.
    """
    grouped: defaultdict[str, dict[str, ParameterEstimate]] = defaultdict(dict)
    for name, estimate in parameters.items():
        family, _, subscript = name.removesuffix("]").partition("[")
        id_ends = [
            index for index, mark in enumerate(subscript + ",") if mark in "#," and subscript[:index] in items
        ]
        if family in _ITEM_DEFINITIONS and id_ends:
            detail = subscript[id_ends[-1] :].replace("#", "step ", 1).lstrip(",").replace(",", ", ", 1)
            grouped[subscript[: id_ends[-1]]][
                _SYMBOLS.get(family, family) + (f"({detail})" if detail else "")
            ] = estimate
    for item, labelled in grouped.items():
        grouped[item] = dict(sorted(labelled.items(), key=lambda entry: "(step " in entry[0]))
    return grouped


def _get_family(name: str) -> str:
    return name.partition("[")[0]


def _select_definitions(names: Collection[str], definitions: dict[str, str]) -> dict[str, str]:
    families = dict.fromkeys(map(_get_family, names))
    return {_SYMBOLS.get(family, family): definitions[family] for family in families if family in definitions}
