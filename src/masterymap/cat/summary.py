"""A study's conclusion: the test to recommend, and whatever did not go as the settings asked."""

import pandas as pd

from masterymap.cat.strategies import BASELINE_STRATEGIES, is_shadow_strategy
from masterymap.config.cat import CatSettings
from masterymap.schemas.cat import CatRecommendation, CatSummary

EXPOSURE_TOLERANCE = 0.02
_MIN_RELIABLE_STUDENTS = 100


def select_recommendation(metrics: pd.DataFrame, settings: CatSettings) -> CatRecommendation:
    """The shortest adaptive test in `metrics` that reaches `settings.agreement`, or else the nearest to it.

    Constraints and stopping rules describe finished tests, so with either only those are candidates.
    """
    has_skills = bool(metrics["skill_agreement"].notna().any())
    agreement = metrics[["theta_correlation", *["skill_agreement"] * has_skills]].fillna(0).min(axis=1)
    metrics = metrics.assign(agreement=agreement, reached=agreement >= settings.agreement)
    rows = _filter_if_any(metrics, ~metrics["strategy"].isin(BASELINE_STRATEGIES))
    finished_only = settings.constrained or settings.stop is not None
    if finished_only:
        rows = rows[rows["length"] == rows["length"].max()]
        rows = _filter_if_any(rows, rows["violations"] == 0)
    rows = _filter_if_any(rows, rows["reached"]).sort_values("agreement", ascending=False, kind="stable")
    if rows["reached"].any():
        rows = rows.sort_values("mean_items", kind="stable")
    figures = {name: None if pd.isna(value) else value for name, value in rows.iloc[0].to_dict().items()}
    shortest = metrics[metrics["reached"]].groupby("strategy", sort=False)["length"].min().to_dict()
    return CatRecommendation.model_validate(figures | {"shortest": None if finished_only else shortest})


def _filter_if_any(rows: pd.DataFrame, preferred: pd.Series) -> pd.DataFrame:
    return rows[preferred] if preferred.any() else rows


def list_cautions(metrics: pd.DataFrame, settings: CatSettings, summary: CatSummary) -> list[str]:
    """Sentences on where the study with `metrics` and `summary` departs from `settings`."""
    cautions = []
    if settings.length and summary.length < settings.length:
        cautions.append(
            f"Tests have {summary.length} items, not {settings.length}: there are no more to give."
        )
    if summary.students < _MIN_RELIABLE_STUDENTS:
        cautions.append(f"With only {summary.students} students, these figures are rough.")
    if summary.left_out:
        cautions.append(
            f"{summary.left_out:,} sampled students are left out of every strategy, because the items that "
            "they answered cannot meet the constraints."
        )
    if summary.strategies != list(settings.strategies):
        cautions.append("The bank has no skills, so the strategies for skills choose by ability instead.")
    if settings.stop and not settings.stop.theta_se and not summary.skills:
        cautions.append(
            "The bank has no skills, so no test stops early. Give `stop.theta_se` to stop by ability."
        )
    if settings.constrained and not any(map(is_shadow_strategy, summary.strategies)):
        cautions.append("The constraints bind only shadow strategies, and none was asked for.")
    last = metrics[(metrics["length"] == summary.length) & (metrics["strategy"] != "fixed")]
    if (
        settings.exposure
        and (greatest := last["max_exposure"].max()) > settings.exposure + EXPOSURE_TOLERANCE
    ):
        cautions.append(
            f"An item reached {greatest:.0%} of students, over the target of {settings.exposure:.0%}. There "
            "are too few items or students to meet it with this length and these constraints."
        )
    return cautions
