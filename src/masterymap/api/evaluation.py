"""`Fit.evaluate`'s result: the evidence stage's findings as data frames, and the technical page's summary."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from masterymap.reporting.technical.flags import ItemFlag, collect_item_flags
from masterymap.reporting.technical.summary import summarize_evidence
from masterymap.schemas import evidence as schema
from masterymap.schemas.evidence import Evidence, EvidenceRecord, SkippedCheck
from masterymap.schemas.fit import FitSummary


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Mapping[str, pd.DataFrame]):
    """Each table is an attribute, and an entry under the same name. That of a skipped check has no rows."""

    summary: pd.DataFrame
    model_fit: pd.DataFrame
    comparison: pd.DataFrame
    skills: pd.DataFrame
    correlations: pd.DataFrame
    item_fit: pd.DataFrame
    pairs: pd.DataFrame
    predictive: pd.DataFrame
    qmatrix_suggestions: pd.DataFrame
    rivals: pd.DataFrame
    dif: pd.DataFrame
    distractors: pd.DataFrame
    person_fit: pd.DataFrame
    knowledge_states: pd.DataFrame
    skipped: pd.DataFrame
    headline: str
    needs_review: bool
    """Whether any row of `summary` is marked `review`."""
    evidence: Evidence
    """All the findings. `evidence.model_dump()` equals `evidence/evidence.json`."""

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in fields(self) if entry.type is pd.DataFrame)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in iter(self):
            raise KeyError(name)
        return getattr(self, name)

    def __repr__(self) -> str:
        answers = (f"[{mark}] {question} {text}" for question, mark, text in self.summary.itertuples())
        return "\n".join([self.headline, *answers])


def build_evaluation(
    evidence: Evidence,
    person_fit: pd.DataFrame,
    fit: FitSummary | None,
    suspect_keys: list[str],
    unidentified: list[str],
) -> Evaluation:
    """The tables of `evidence` and `person_fit`.

    Args:
        evidence: The findings.
        person_fit: Indexed by student id.
        fit: None if the calibration was fitted to other students.
        suspect_keys: The items whose key the answers contradict.
        unidentified: The skills that the Q-matrix may not identify.
    """
    flagged = collect_item_flags(evidence, suspect_keys)
    summary = summarize_evidence(evidence, fit, flagged, unidentified)
    traits, skills = _get_field(evidence.traits, "skills", {}), pd.Index(evidence.skills, name="skill")
    options = _get_field(evidence.distractors, "items", {})
    correlations = _get_field(evidence.traits, "correlations", [])
    return Evaluation(
        summary=pd.DataFrame(summary.answers).set_index("question")[["mark", "text"]],
        model_fit=_build_model_fit_table(evidence),
        comparison=build_comparison_table(evidence.comparison),
        skills=_index_records(evidence.skills, schema.SkillEvidence, "skill").join(
            _index_records(traits, schema.SkillTrait, "skill")
        ),
        correlations=pd.DataFrame(correlations, skills if correlations else None, skills),
        item_fit=_build_item_table(evidence, flagged),
        pairs=_build_pair_table(evidence),
        predictive=_index_records(
            _get_field(evidence.predictive, "checks", {}), schema.PredictiveStatistic, "statistic"
        ),
        qmatrix_suggestions=_list_records(
            _get_field(evidence.qmatrix, "suggestions", []), schema.QMatrixSuggestion
        ),
        rivals=_list_records(_get_field(evidence.rivals, "qmatrices", []), schema.RivalQMatrix).set_index(
            "name"
        ),
        dif=_build_dif_table(evidence),
        distractors=_list_records(
            [row for rows in options.values() for row in rows], schema.OptionStatistic
        ).set_index(pd.Index([item for item, rows in options.items() for _ in rows], name="item_id")),
        person_fit=person_fit,
        knowledge_states=_list_records(_get_field(evidence.rule_space, "states", []), schema.KnowledgeState),
        skipped=pd.DataFrame(evidence.get_skip_reasons().items(), columns=["check", "reason"]).set_index(
            "check"
        ),
        headline=summary.headline,
        needs_review=not summary.sound,
        evidence=evidence,
    )


def build_comparison_table(comparison: schema.ModelComparison | SkippedCheck) -> pd.DataFrame:
    """A row for each model of `comparison`."""
    return _list_records(_get_field(comparison, "models", []), schema.ComparedModel).set_index("model")


def _get_field(finding: EvidenceRecord, name: str, default: Any) -> Any:
    return default if isinstance(finding, SkippedCheck) else getattr(finding, name)


def _list_records(records: Iterable[EvidenceRecord], record_type: type[EvidenceRecord]) -> pd.DataFrame:
    """A row for each of `records`. A statistic that is None in every row is still a float column."""
    frame = pd.DataFrame(map(dict, records), columns=list(record_type.model_fields))
    statistics = [
        name for name, info in record_type.model_fields.items() if info.annotation is schema.Statistic
    ]
    return frame.astype(dict.fromkeys(statistics, float))


def _index_records(
    records: Mapping[str, EvidenceRecord], record_type: type[EvidenceRecord], index_name: str
) -> pd.DataFrame:
    return _list_records(records.values(), record_type).set_index(pd.Index(list(records), name=index_name))


def _build_model_fit_table(evidence: Evidence) -> pd.DataFrame:
    m2_columns = ("m2", "df", "p", "rmsea2", "rmsea2_low", "rmsea2_high")
    row = {name: _get_field(evidence.m2, name, None) for name in m2_columns}
    row |= {name: _get_field(evidence.pairs, name, None) for name in ("srmsr", "srmsr_by_chance")}
    row |= {
        f"profile_{name}": _get_field(evidence.patterns, name, None) for name in ("accuracy", "base_rate")
    }
    row["alpha"] = _get_field(evidence.subscores, "reliability", None)
    return pd.DataFrame(row, pd.Index([evidence.model], name="model"), dtype=float)


def _build_item_table(evidence: Evidence, flagged: Mapping[ItemFlag, list[str]]) -> pd.DataFrame:
    statistics = _index_records(_get_field(evidence.items, "items", {}), schema.ItemStatistic, "item_id")
    fit = _index_records(_get_field(evidence.item_fit, "items", {}), schema.ItemFitStatistic, "item_id")
    rows = _index_records(_get_field(evidence.qmatrix, "items", {}), schema.QMatrixRow, "item_id")
    table = statistics.drop(columns="weak").join(fit[["chi_square", "df", "p", "rmsd"]]).join(rows["pvaf"])
    return table.assign(
        flags=[", ".join(flag for flag in flagged if item in flagged[flag]) for item in table.index]
    )


def _build_pair_table(evidence: Evidence) -> pd.DataFrame:
    table = _list_records(_get_field(evidence.pairs, "flags", []), schema.FlaggedPair)
    items = pd.DataFrame(table.pop("items").tolist(), columns=["first_item", "second_item"])
    return items.join(table)


def _build_dif_table(evidence: Evidence) -> pd.DataFrame:
    """A row for each item and comparison of groups. `p` and `class` are null unless it is flagged."""
    flags = {
        (flag.variable, flag.group, flag.item_id): flag for flag in _get_field(evidence.dif, "flags", [])
    }
    rows = []
    for comparison in _get_field(evidence.dif, "comparisons", []):
        for item, delta in comparison.delta.items():
            flag = flags.get((comparison.variable, comparison.group, item))
            contrast = comparison.variable, comparison.group, comparison.reference
            rows.append((item, *contrast, delta, flag is not None, flag and flag.p, flag and flag.ets_class))
    columns = ["item_id", "variable", "group", "reference", "delta", "flagged", "p", "class"]
    return pd.DataFrame(rows, columns=columns).astype({"p": float, "flagged": bool})
