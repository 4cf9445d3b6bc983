"""Every model by name: the class that implements it, and what it can do.

The classes are imported on first use, so that reading the capabilities does not load Numba.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from masterymap.config.fit import FLUENCY_MODELS, MAX_FLUENCY_SKILLS, MAX_SKILLS
from masterymap.models.base import Model, ModelSpecification
from masterymap.models.design import AssessmentDesign
lazy from masterymap.models.dina import Dina
lazy from masterymap.models.fluency import FluencyModel
lazy from masterymap.models.fusion import Fusion
lazy from masterymap.models.gdina import Gdina
lazy from masterymap.models.hoirt import HigherOrderIRT
lazy from masterymap.models.irt import Irt
lazy from masterymap.models.lcdm import Lcdm
lazy from masterymap.models.lltm import Lltm
lazy from masterymap.models.unified import Unified

MAX_MIXTURE_SKILLS = 12
"""The most skills whose patterns the mixture engine enumerates."""


@dataclass(frozen=True)
class ModelCapabilities:
    """What the code outside `models` may ask about a model without building it."""

    get_class: Callable[[], type[Model]]
    skills: Literal["discrete", "continuous", "none"] = "discrete"
    """Whether a skill is a level, a trait, or absent from the model."""
    engines: tuple[str, ...] = ("mixture",)
    """The inference engines that can sample its posterior."""
    max_skills: int = MAX_MIXTURE_SKILLS
    max_item_skills: int = 12
    """The most skills that one item may need."""
    uses_times: bool = False
    has_residual: bool = False
    """Whether the `residual` setting decides if it has a residual ability."""
    is_weakly_identified: bool = False
    """Whether its item parameters lie on curved ridges, which the Gibbs engine has moves to follow."""
    uses_qmatrix_weights: bool = False
    """Whether the Q-matrix may hold whole numbers other than 0 and 1."""
    classifies_by_rule_space: bool = False
    """Whether students are classified by rule space instead of by the fitted model's posterior."""


_RRUM = ModelCapabilities(lambda: Fusion, engines=("mixture", "gibbs"), max_skills=MAX_SKILLS)
_DINA = ModelCapabilities(lambda: Dina)
_IRT = ModelCapabilities(lambda: Irt, "none", max_skills=MAX_SKILLS, max_item_skills=MAX_SKILLS)
_FLUENCY = ModelCapabilities(
    lambda: FluencyModel, engines=("fluency",), max_skills=MAX_FLUENCY_SKILLS, uses_times=True
)
_MODELS = {
    "fusion": replace(_RRUM, has_residual=True),
    "rrum": _RRUM,
    "hoirt": ModelCapabilities(lambda: HigherOrderIRT, "continuous", ("traits",), MAX_SKILLS, MAX_SKILLS),
    "unified": ModelCapabilities(lambda: Unified, engines=("mixture", "gibbs"), is_weakly_identified=True),
    "dina": _DINA,
    "dino": _DINA,
    "rule-space": replace(_DINA, classifies_by_rule_space=True),
    "gdina": ModelCapabilities(lambda: Gdina, max_item_skills=6),
    "lcdm": ModelCapabilities(lambda: Lcdm, max_item_skills=6),
    "1pl": _IRT,
    "2pl": _IRT,
    "3pl": _IRT,
    "lltm": replace(_IRT, get_class=lambda: Lltm, uses_qmatrix_weights=True),
    **dict.fromkeys(FLUENCY_MODELS, _FLUENCY),
}


def get_capabilities(name: str) -> ModelCapabilities:
    """The capabilities of the model `name`. `auto` is not a model: see `list_fitted_models`."""
    return _MODELS[name]


def list_fitted_models(name: str) -> tuple[str, ...]:
    """The models that the setting `model: <name>` fits, of which one is reported."""
    return ("fusion", "hoirt") if name == "auto" else (name,)


def build_model(specification: ModelSpecification, design: AssessmentDesign) -> Model:
    """The model that `specification` describes, for the items and skills of `design`."""
    return _MODELS[specification.name].get_class()(specification, design)
