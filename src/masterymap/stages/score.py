"""The score stage: each student's skills and ability, and each school's, class's and group's rates."""

import numpy as np
import pandas as pd

from masterymap.config.fit import ScoreSettings
from masterymap.fitting import estimation
from masterymap.fitting.calibration import Calibration
from masterymap.fitting.frames import load_calibration, load_design, load_responses
from masterymap.fitting.scorer import StudentScores, score_students
from masterymap.inference.fluency.times import count_rapid_guesses
from masterymap.io.standards import parse_standards
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.hoirt import HigherOrderIRT
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Booleans
from masterymap.paths import AssessmentPaths
from masterymap.schemas.scores import ScoreSummary
from masterymap.scoring.blanks import discard_blank_times
from masterymap.scoring.context import build_scoring_context
from masterymap.scoring.meaning import describe_skill_mastery
from masterymap.scoring.rates import build_rates_table
from masterymap.scoring.rates.table import COLUMNS
from masterymap.scoring.raw_scores import compute_raw_scores
from masterymap.scoring.tables import LongTable
from masterymap.storage import read_by_student, read_json, write_json, write_parquet, write_parquet_batches
from masterymap.text import get_natural_sort_key


def run_score(paths: AssessmentPaths, settings: ScoreSettings, threads: int = 1) -> None:
    """Write the files in `scores/` of the assessment at `paths`, under `settings`, on `threads` threads."""
    verdict, calibration = read_json(paths.verdict), load_calibration(paths)
    design = calibration.design if calibration else load_design(paths)
    student_ids, responses = load_responses(paths, design)
    items = pd.read_parquet(paths.items).set_index("item_id").loc[list(design.items)]
    checked_skills = read_json(paths.qmatrix_summary)["skills"]
    unidentified = [skill for skill, checks in checked_skills.items() if checks.get("identified") is False]
    blanks, credit = read_by_student(paths.blanks), read_by_student(paths.credit)
    context = build_scoring_context(design, items, blanks, credit, unidentified, not verdict["frozen"])
    scores = score_students(student_ids, design, responses, calibration, settings, threads, context)
    write_parquet_batches(scores.by_skill.generate_batches(), paths.skill_scores)
    answered = responses if context.blanks is None else discard_blank_times(responses, context.blanks)
    write_parquet(scores.students.join(_flag_rapid_guessing(design, answered)), paths.student_scores)

    standards, membership = _list_standards(items)
    points, possible, _ = compute_raw_scores(design, responses.steps, membership, context.credit)
    by_standard = LongTable(
        student_ids, "standard", standards, {"points": points, "points_possible": possible}
    )
    write_parquet_batches(by_standard.generate_batches(), paths.standard_scores)

    rates = pd.DataFrame(columns=COLUMNS)
    if calibration:
        rates = _pool_rates(paths, calibration, responses, scores, context.is_calibration_group, threads)
    schools = rates[(rates["level"] == "school") & (rates["measure"] == "mastery")]
    write_parquet(rates, paths.rates)
    write_parquet(schools[["school_id", "skill", "n", "rate", "low", "high"]], paths.school_rates)

    summary = ScoreSummary.model_validate(verdict | settings.model_dump())
    write_json(_describe_calibration(summary, calibration).model_dump(), paths.score_summary)


def _flag_rapid_guessing(design: AssessmentDesign, responses: ResponseMatrix) -> pd.DataFrame:
    """A row for each student, null for one without times."""
    dtypes = {"rapid_guesses": "Int64", "rapid_guessing": "boolean"}
    flags = pd.DataFrame(columns=list(dtypes))
    if responses.seconds is not None:
        count, timed_count, flagged = count_rapid_guesses(
            responses.seconds, design.compute_points_earned(responses.steps)
        )
        flags = pd.DataFrame({"rapid_guesses": count, "rapid_guessing": flagged})[timed_count > 0]
    return flags.astype(dtypes).reindex(range(len(responses.steps)))


def _list_standards(items: pd.DataFrame) -> tuple[list[str], Booleans]:
    """The standards in natural order, and items × standards. An item may have several."""
    cells = items["standard"].fillna("") if "standard" in items else [""] * len(items)
    by_item = [parse_standards(cell) for cell in cells]
    standards = sorted({standard for listed in by_item for standard in listed}, key=get_natural_sort_key)
    return standards, np.array([[standard in listed for standard in standards] for listed in by_item], bool)


def _pool_rates(
    paths: AssessmentPaths,
    calibration: Calibration,
    responses: ResponseMatrix,
    scores: StudentScores,
    is_calibration_group: bool,
    threads: int,
) -> pd.DataFrame:
    posterior = scores.posterior
    # Pooling multiplies any error in the probabilities, and rule space's are rough.
    if posterior is None or get_capabilities(calibration.specification.name).classifies_by_rule_space:
        posterior = estimation.compute_model_posterior(calibration, responses, threads)
    return build_rates_table(
        calibration.model,
        calibration.draws,
        calibration.students,
        posterior,
        scores.tested,
        students=pd.read_parquet(paths.students),
        groups=read_json(paths.clean_summary)["groups"],
        threads=threads,
        calibration_group=is_calibration_group,
    )


def _describe_calibration(summary: ScoreSummary, calibration: Calibration | None) -> ScoreSummary:
    """`summary` with the fields that come from `calibration`."""
    if calibration is None:
        return summary
    model = calibration.model
    separated = estimation.find_fluency_separation(calibration)
    compared = estimation.find_compared_skills(calibration)
    skills = {}
    for index, skill in enumerate(describe_skill_mastery(model, calibration.draws)):
        skills[calibration.design.skills[index]] = skill.model_copy(
            update={
                "fluency_separated": None if separated is None else bool(separated[index]),
                "cut": float(model.cut[index]) if isinstance(model, HigherOrderIRT) else None,
                "relative_reported": bool(compared[index]),
            }
        )
    fields = {
        "skill_type": get_capabilities(calibration.specification.name).skills,
        "statuses_reported": estimation.reports_statuses(calibration),
        "cut_source": calibration.cut and calibration.cut.source,
        "calibration_students": calibration.students,
        "linked_to": next(iter(calibration.linked_to), None),
        "skills": skills,
    }
    return summary.model_copy(update=fields)
