"""The records of `evidence/evidence.json`: one finding for each check, or the reason that it was skipped."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from masterymap.storage import to_json_value

type Statistic = float | None
"""None where the value is undefined or not finite."""


class EvidenceRecord(BaseModel):
    """Accepts NumPy values, and stores NaN and infinities as None."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, validate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _convert_numpy_values(cls, fields: Any) -> Any:
        return to_json_value(fields)


class Finding(EvidenceRecord):
    """The result of a check that was computed."""

    reason: None = None


class SkippedCheck(EvidenceRecord):
    reason: str
    """A sentence for the reader of the technical report."""


class ComparedModel(EvidenceRecord):
    model: str
    fitted: bool
    sampled: bool
    """False for the model that `auto` does not report, which is fitted only at its maximum likelihood."""
    converged: bool
    uses_times: bool
    same_students: bool
    """Whether it was fitted to as many students as the reported model. If not, BIC and DIC are None."""
    n_parameters: int | None = None
    max_log_likelihood: Statistic = None
    bic: Statistic = None
    dic: Statistic = None
    loo: Statistic = None
    loo_behind: Statistic = None
    """The distance to the highest `loo`. None unless two models have one, the lowest BIC's among them."""
    loo_se: Statistic = None
    """The standard error of `loo_behind`."""
    loo_unreliable_share: Statistic = None
    """The share of students whose Pareto k exceeds 0.7."""
    loo_reason: str | None = None


class ModelComparison(Finding):
    models: list[ComparedModel]
    """The reported model is first."""
    loo_students: int


class RivalQMatrix(EvidenceRecord):
    name: str
    reason: str | None = None
    skills: int | None = None
    n_parameters: int | None = None
    log_likelihood: Statistic = None
    bic: Statistic = None
    held_out: Statistic = None
    better: bool = False


class RivalComparison(Finding):
    qmatrices: list[RivalQMatrix] = Field(default_factory=list)
    """The Q-matrix in use is first. Empty without rivals."""
    model: str | None = None
    students: int = 0
    held_out: int = 0


class M2Statistic(Finding):
    m2: float
    df: int
    p: float
    rmsea2: float
    rmsea2_low: float
    rmsea2_high: float
    moments: int
    moments_possible: int
    students: int
    approximate: bool = False


class FlaggedPair(EvidenceRecord):
    items: tuple[str, str]
    observed: float
    expected: float
    residual: float
    z: float
    p: float


class ItemPairs(Finding):
    srmsr: float
    srmsr_by_chance: float
    pairs: int
    hubs: dict[str, list[str]]
    """Items that are locally dependent on three or more others, each with those others."""
    flagged: int
    flags: list[FlaggedPair]


class PredictiveStatistic(EvidenceRecord):
    observed: float
    low: float
    expected: float
    high: float
    p: float
    flagged: bool


class ScoreDistribution(EvidenceRecord):
    """Shares of students in bins of the total score."""

    score: list[float]
    observed: list[float]
    low: list[float]
    expected: list[float]
    high: list[float]


class PredictiveChecks(Finding):
    students: int
    replicates: int
    distribution: ScoreDistribution
    checks: dict[str, PredictiveStatistic]


class SkillAccuracy(EvidenceRecord):
    students: int
    prevalence: float
    accuracy: float
    base_rate: float
    clear_share: float
    clear_accuracy: Statistic


class ClassificationAccuracy(Finding):
    skills: dict[str, SkillAccuracy]


class ProfileAccuracy(Finding):
    accuracy: float
    base_rate: float


class SkillConsistency(EvidenceRecord):
    consistency: Statistic
    consistency_by_chance: Statistic


class ClassificationConsistency(Finding):
    skills: dict[str, SkillConsistency]


class SubscoreValue(EvidenceRecord):
    prmse: Statistic = None
    prmse_total: Statistic = None
    adds_value: bool = False
    prmse_reason: str | None = None


class SubscoreAnalysis(Finding):
    reliability: Statistic
    skills: dict[str, SubscoreValue]


class SkillTrait(EvidenceRecord):
    loading: Statistic
    loading_sd: Statistic
    cut: Statistic = None
    """The expected share that defines mastery. Continuous skills only."""
    trait_reliability: Statistic = None
    """One minus the trait's mean posterior variance over its population variance. Continuous skills only."""


class TraitStructure(Finding):
    skills: dict[str, SkillTrait]
    correlations: list[list[float]]
    """Skills × skills, in the order of `skills`."""


class ItemStatistic(EvidenceRecord):
    students: int
    share: Statistic
    correlation: Statistic
    weak: bool


class ItemStatistics(Finding):
    items: dict[str, ItemStatistic]


class ItemCurve(EvidenceRecord):
    """One entry for each bin of the rest score."""

    percentile: list[float]
    students: list[int]
    observed: list[Statistic]
    expected: list[Statistic]


class GroupScore(EvidenceRecord):
    students: float
    share: Statistic


class ItemFitStatistic(EvidenceRecord):
    chi_square: Statistic
    df: int
    p: Statistic
    rmsd: float
    curve: ItemCurve
    by_skills: dict[str, GroupScore]
    """Among students who have mastered `all` of the item's skills, at least `half`, and `fewer`."""
    flagged: bool = False


class ItemFit(Finding):
    items: dict[str, ItemFitStatistic]
    students: int


class QMatrixSuggestion(EvidenceRecord):
    """A row of `evidence/qmatrix_suggestions.csv`."""

    item_id: str
    skill: str
    action: Literal["add", "remove"]
    r_star: Statistic = None
    z: Statistic = None
    p: Statistic = None
    pvaf: Statistic = None
    pvaf_suggested: Statistic = None
    evidence: str


class QMatrixRow(EvidenceRecord):
    pvaf: Statistic = None
    incomplete: bool = False
    """The fusion model's `c` is low: the item needs something that its row does not list."""
    idle: bool = False
    """None of the row's skills affects the item."""


class QMatrixValidation(Finding):
    suggestions: list[QMatrixSuggestion]
    items: dict[str, QMatrixRow]
    """The items that enough students answered."""
    tests: int
    """The number of changes that were tested."""
    pvaf_reason: str | None = None


class GroupContrast(EvidenceRecord):
    variable: str
    group: str
    reference: str
    students: int


class DifComparison(GroupContrast):
    delta: dict[str, Statistic]
    flagged: int


class DifFlag(GroupContrast):
    item_id: str
    delta: float
    p: float
    ets_class: Literal["B", "C"] = Field(alias="class")


class DifAnalysis(Finding):
    comparisons: list[DifComparison]
    flags: list[DifFlag]
    untested_groups: dict[str, int]
    fewest: int


class OptionStatistic(EvidenceRecord):
    option: str
    key: bool
    students: int
    share: Statistic
    low: Statistic
    high: Statistic
    standing: Statistic
    outranks_key: bool


class DistractorAnalysis(Finding):
    items: dict[str, list[OptionStatistic]]


class PersonFitSummary(Finding):
    students: int
    unusual: int
    guessing: int
    erratic: int
    lz_mean: Statistic
    lz_sd: Statistic


class KnowledgeState(EvidenceRecord):
    skills: list[str]
    students: float
    share: float
    theta: float
    zeta: float
    slips: tuple[int, int]


class RuleSpaceDensity(EvidenceRecord):
    step: tuple[float, float]
    theta: list[float]
    zeta: list[float]
    students: list[int]


class RuleSpaceSummary(Finding):
    states: list[KnowledgeState]
    students: int
    density: RuleSpaceDensity


class SkillEvidence(EvidenceRecord):
    """One skill's figures from `accuracy`, `consistency` and `subscores`. None where a check was skipped."""

    students: int | None = None
    prevalence: Statistic = None
    accuracy: Statistic = None
    base_rate: Statistic = None
    clear_share: Statistic = None
    clear_accuracy: Statistic = None
    consistency: Statistic = None
    consistency_by_chance: Statistic = None
    prmse: Statistic = None
    prmse_total: Statistic = None
    adds_value: bool | None = None
    prmse_reason: str | None = None


class Evidence(EvidenceRecord):
    calibrated: bool
    reason: str | None
    """Why no model was fitted."""
    model: str
    selection_reason: str | None
    """Why `model: auto` chose `model`."""
    continuous: bool
    """Whether the model's skills are continuous."""
    uses_times: bool
    frozen: bool
    calibration_id: str | None
    skills_add_value: bool
    students: int
    sample: int
    skills: dict[str, SkillEvidence]
    comparison: ModelComparison | SkippedCheck
    rivals: RivalComparison | SkippedCheck
    m2: M2Statistic | SkippedCheck
    pairs: ItemPairs | SkippedCheck
    predictive: PredictiveChecks | SkippedCheck
    traits: TraitStructure | SkippedCheck
    accuracy: ClassificationAccuracy | SkippedCheck
    patterns: ProfileAccuracy | SkippedCheck
    consistency: ClassificationConsistency | SkippedCheck
    subscores: SubscoreAnalysis | SkippedCheck
    items: ItemStatistics | SkippedCheck
    item_fit: ItemFit | SkippedCheck
    qmatrix: QMatrixValidation | SkippedCheck
    dif: DifAnalysis | SkippedCheck
    distractors: DistractorAnalysis | SkippedCheck
    student_fit: PersonFitSummary | SkippedCheck
    rule_space: RuleSpaceSummary | SkippedCheck

    def get_skip_reasons(self) -> dict[str, str]:
        """The reason for each skipped check, by field name."""
        return {name: value.reason for name, value in self if isinstance(value, SkippedCheck)}
