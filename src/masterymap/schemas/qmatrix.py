"""`qmatrix/summary.json`."""

from typing import Literal, TypedDict

type QMatrixSource = Literal["expert", "raters", "category", "standard", "single"]


class SkillChecks(TypedDict):
    """One skill: its built-in texts, which are None unless it has any, and the result of the checks."""

    name: str | None
    name_es: str | None
    description: str | None
    description_es: str | None
    next_step: str | None
    next_step_es: str | None
    items: int
    few_items: bool
    identified: bool


DisputedCell = TypedDict(
    "DisputedCell", {"item_id": str, "skill": str, "votes": int, "for": list[str], "kept": bool}
)


class RaterAgreement(TypedDict):
    names: list[str]
    agreement: float
    """The fraction of cells on which all raters agree."""
    kappa: float | None
    kappa_by_skill: dict[str, float | None]
    disputed: list[DisputedCell]


class QMatrixSummary(TypedDict):
    source: QMatrixSource
    skills: dict[str, SkillChecks]
    warnings: list[str]
    raters: RaterAgreement | None
