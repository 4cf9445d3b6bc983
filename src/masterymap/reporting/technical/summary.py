"""The summary that opens the report: a headline, and the answers that it is based on."""

from collections.abc import Mapping
from typing import NamedTuple

from masterymap.reporting.technical import questions
from masterymap.reporting.technical.flags import ItemFlag
from masterymap.reporting.technical.questions import SummaryAnswer
from masterymap.schemas.evidence import Evidence
from masterymap.schemas.fit import FitSummary
from masterymap.text import format_sentence


class PageSummary(NamedTuple):
    sound: bool
    """Whether no answer is marked for review."""
    headline: str
    detail: str
    answers: list[SummaryAnswer]


def summarize_failed_gate(fit: FitSummary | None) -> PageSummary:
    """`fit` is the summary of the model that did not converge."""
    remedy = (
        "No scores or pages were published from this run, and any earlier ones are as they were. "
        "The trace plots below show why. If the chains overlap but move slowly, raise fit.max_draws. "
        "If they sit apart, the answers cannot tell those parameters from others: merge skills that "
        "share most of their items, or choose a simpler model."
    )
    answers = [questions.assess_convergence(fit)] if fit else []
    return PageSummary(False, "Do not use this fit: it did not converge.", remedy, answers)


def summarize_evidence(
    evidence: Evidence | None,
    fit: FitSummary | None,
    flagged: Mapping[ItemFlag, list[str]],
    unidentified: list[str],
    withholds_total: bool = False,
) -> PageSummary:
    """The summary of a run that passed the gate.

    Args:
        evidence: None where the students are too few to show.
        fit: The reported model's summary, if it was fitted to these students.
        flagged: The items that have each flag.
        unidentified: The skills that the Q-matrix may not identify.
        withholds_total: No figure may give the results of all students together.
    """
    if evidence is None:
        detail = "Any figure could give away a student's answers, so this page shows none."
        return PageSummary(False, "Too few students took this test to check it.", detail, [])
    item_answers = [questions.assess_items(evidence, flagged), questions.assess_fairness(evidence, flagged)]
    if not evidence.calibrated:
        headline = "No statuses were given: the pages show points by skill only."
        return PageSummary(False, headline, format_sentence(evidence.reason), item_answers)
    model_choice, model_fit = (
        questions.assess_model_choice(evidence),
        questions.assess_model_fit(evidence, withholds_total),
    )
    candidates = [
        questions.assess_convergence(fit),
        model_choice,
        questions.assess_added_value(evidence),
        model_fit,
        questions.assess_accuracy(evidence),
        questions.assess_qmatrix(evidence, flagged, unidentified),
        *item_answers,
        questions.assess_person_fit(evidence, withholds_total),
        questions.assess_times(fit["fluency"]) if fit and fit.get("fluency") else None,
        questions.assess_link(link) if fit and (link := fit.get("link")) else None,
    ]
    answers = [answer for answer in candidates if answer]
    review_count, unchecked_count = (
        sum(answer.mark == mark for answer in answers) for mark in ("review", "unchecked")
    )
    detail = f"Of the {len(answers)} questions below, "
    if review_count:
        detail += (
            f"{review_count} {'needs' if review_count == 1 else 'need'} review before the results go out"
        )
    else:
        detail += "none raised a concern"
    detail += f", and {unchecked_count} could not be checked." if unchecked_count else "."
    headline = _describe_skills(evidence)
    if model_choice and model_choice.mark == "review":
        headline += " Another model explains the answers better."
    elif model_fit.mark == "review":
        headline += " The model's fit needs review."
    return PageSummary(not review_count, headline, detail, answers)


def _describe_skills(evidence: Evidence) -> str:
    if len(evidence.skills) == 1:
        return "This test has one skill, so it measures overall level."
    if evidence.skills_add_value:
        return "The skill results say more than the total score does."
    if evidence.continuous:
        return "The skills move together: their statuses mostly follow overall level."
    return "This test measures overall level. Its skill results mostly restate the total score."
