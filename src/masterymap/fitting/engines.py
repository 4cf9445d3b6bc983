"""Which engine fits a model, and the sizes past which none can."""

from dataclasses import replace

from masterymap.errors import InputError
from masterymap.models.base import ModelSpecification
from masterymap.models.design import AssessmentDesign
from masterymap.models.registry import MAX_MIXTURE_SKILLS, get_capabilities

MAX_PARAMETERS = 5000
_MAX_SATURATED_FLUENCY_SKILLS = 7
MAX_SATURATED_PATTERNS = 512
# The engines are equally fast at 7 skills, and Gibbs is up to twice as fast at 8, where the mixture engine is
# kept for its search for modes and its exact scores. At 9, Gibbs is several times as fast.
_MIN_GIBBS_SKILLS = 9
# The residual multiplies the mixture components by 13, so with it Gibbs is the faster sooner.
_MIN_GIBBS_SKILLS_WITH_RESIDUAL = 6
# For a weakly identified model Gibbs is the faster from either of these sizes.
_MIN_RIDGE_SKILLS, _MIN_RIDGE_STEPS = 5, 20


def can_sample_students(specification: ModelSpecification) -> bool:
    """Whether the Gibbs engine takes the model `specification`."""
    return "gibbs" in get_capabilities(specification.name).engines and specification.structure == "threshold"


def choose_engine(
    specification: ModelSpecification, design: AssessmentDesign, requested: str = "auto"
) -> str:
    """The name of the engine for `specification` and `design`, given the `engine` setting, `requested`.

    Raises:
        InputError: The design is past the model's limits.
    """
    name, skill_count = specification.name, len(design.skills)
    capabilities = get_capabilities(name)
    if (size := 2 * len(design.steps) + design.step_q.sum()) > MAX_PARAMETERS:
        raise InputError(
            f"{len(design.items):,} items need about {size:,} parameters, past the limit of "
            f"{MAX_PARAMETERS:,}. Calibrate the items in several assessments."
        )
    if capabilities.uses_times and skill_count > capabilities.max_skills:
        raise InputError(
            f"{name} takes at most {capabilities.max_skills} skills, and the Q-matrix has {skill_count}. "
            "Group the skills, or choose a model without times, such as auto."
        )
    if (
        capabilities.uses_times
        and specification.structure == "saturated"
        and skill_count > _MAX_SATURATED_FLUENCY_SKILLS
    ):
        raise InputError(
            f"{name} takes at most {_MAX_SATURATED_FLUENCY_SKILLS} skills with `structure: saturated`, and "
            f"the Q-matrix has {skill_count}. Use `structure: threshold`."
        )
    if capabilities.skills != "discrete":
        return capabilities.engines[0]
    if (item_skill_counts := (design.q != 0).sum(axis=1)).max() > capabilities.max_item_skills:
        raise InputError(
            f"item {design.items[item_skill_counts.argmax()]} needs {item_skill_counts.max()} skills, past "
            f"the limit of {capabilities.max_item_skills} in {name}. Keep in the Q-matrix only the skills "
            "that it mainly tests."
        )
    if capabilities.uses_times:
        return capabilities.engines[0]
    gibbs_is_faster = skill_count >= (
        _MIN_GIBBS_SKILLS_WITH_RESIDUAL if specification.residual else _MIN_GIBBS_SKILLS
    )
    if capabilities.is_weakly_identified:
        gibbs_is_faster = skill_count >= _MIN_RIDGE_SKILLS or len(design.steps) >= _MIN_RIDGE_STEPS
    exceeds_limit = capabilities.is_weakly_identified and skill_count > capabilities.max_skills
    if (
        can_sample_students(specification)
        and not exceeds_limit
        and (requested == "gibbs" or (requested == "auto" and gibbs_is_faster))
    ):
        return "gibbs"
    remedy = "Use fusion or rrum with `structure: threshold` and `engine: auto`, or group the skills."
    if skill_count > MAX_MIXTURE_SKILLS:
        raise InputError(
            f"{name} can be summed over {MAX_MIXTURE_SKILLS} skills at most, not {skill_count}. {remedy}"
        )
    if specification.structure == "saturated" and len(design.patterns) > MAX_SATURATED_PATTERNS:
        raise InputError(
            f"the saturated structure takes up to {MAX_SATURATED_PATTERNS} patterns of skills, and these "
            f"{skill_count} skills have {len(design.patterns):,}. {remedy}"
        )
    return "mixture"


def choose_scoring_engine(specification: ModelSpecification, design: AssessmentDesign, requested: str) -> str:
    """As `choose_engine`, for scoring. Few patterns are summed exactly, whichever engine sampled."""
    if get_capabilities(specification.name).is_weakly_identified:
        return "mixture"
    return choose_engine(replace(specification, residual=False), design, requested)
