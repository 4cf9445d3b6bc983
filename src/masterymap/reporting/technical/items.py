"""Each item's row of the report: its skills, parameters, statistics and flags."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
from markupsafe import Markup

from masterymap.reporting.technical.figures import plot_item_curve
from masterymap.reporting.technical.flags import ItemFlag
from masterymap.reporting.technical.inputs import ParameterEstimate
from masterymap.reporting.technical.parameters import group_by_item
from masterymap.schemas.evidence import DistractorAnalysis, Evidence, OptionStatistic, SkippedCheck

_SUPPRESSED_OPTION = dict.fromkeys(("share", "low", "high", "standing"))


@dataclass
class ItemRow:
    item: str
    skills: list[str]
    parameters: dict[str, ParameterEstimate]
    flags: list[ItemFlag]
    students: int | None = None
    share: float | None = None
    correlation: float | None = None
    by_skills: dict[str, float | None] = field(default_factory=dict)
    rmsd: float | None = None
    pvaf: float | None = None
    curve: Markup | None = None


def build_item_rows(
    qmatrix: pd.DataFrame,
    parameters: Mapping[str, ParameterEstimate],
    evidence: Evidence | None,
    flagged: Mapping[ItemFlag, list[str]],
    min_group: int,
    withheld_items: Collection[str] = (),
) -> list[ItemRow]:
    """A row for each item of `qmatrix`. Statistics of fewer than `min_group` students are suppressed.

    So are the scores and curves of `withheld_items`.
    """
    by_item, rows = group_by_item(parameters, set(qmatrix.index)), []
    for item, required in qmatrix.iterrows():
        flags = [flag for flag, items in flagged.items() if item in items]
        rows.append(ItemRow(item, list(required.index[required != 0]), by_item[item], flags))
        if evidence:
            _add_statistics(rows[-1], evidence, min_group)
        if item in withheld_items:
            rows[-1] = replace(rows[-1], students=None, share=None, by_skills={}, curve=None)
    return rows


def build_distractor_tables(analysis: DistractorAnalysis, min_group: int) -> dict[str, list[OptionStatistic]]:
    """Options with under `min_group` choosers are suppressed, and the next rarest against subtraction."""
    tables = {}
    for item, options in analysis.items.items():
        by_size = sorted(
            (option for option in options if option.students), key=lambda option: option.students
        )
        suppressed_count = sum(option.students < min_group for option in by_size)
        suppressed_count += 0 < sum(option.students for option in by_size[:suppressed_count]) < min_group
        if sum(option.students for option in options) >= 3 * min_group:
            suppressed = by_size[:suppressed_count]
            tables[item] = [
                option.model_copy(update=_SUPPRESSED_OPTION) if option in suppressed else option
                for option in options
            ]
    return tables


def _add_statistics(row: ItemRow, evidence: Evidence, min_group: int) -> None:
    if (
        isinstance(evidence.items, SkippedCheck)
        or (statistic := evidence.items.items[row.item]).students < min_group
    ):
        return
    row.students, row.share, row.correlation = statistic.students, statistic.share, statistic.correlation
    if not isinstance(evidence.qmatrix, SkippedCheck) and row.item in evidence.qmatrix.items:
        row.pvaf = evidence.qmatrix.items[row.item].pvaf
    if not isinstance(evidence.item_fit, SkippedCheck) and (fit := evidence.item_fit.items.get(row.item)):
        row.rmsd, row.curve = fit.rmsd, plot_item_curve(row.item, fit.curve, min_group)
        row.by_skills = {
            name: group.share for name, group in fit.by_skills.items() if group.students >= min_group
        }
