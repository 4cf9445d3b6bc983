"""The questions that must be answered before results are released, each in plain words."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from masterymap.config.fit import ABILITY_MODELS, FitSettings
from masterymap.reporting.environment import format_number, format_percent
from masterymap.reporting.technical.flags import ItemFlag
from masterymap.reporting.technical.inputs import AUTO_MODELS
from masterymap.schemas.evidence import Evidence, PredictiveChecks, SkippedCheck
from masterymap.schemas.fit import FitSummary, LinkSummary
from masterymap.schemas.fluency import FluencySummary
from masterymap.text import format_name_list

GOOD_RMSEA2, FAIR_RMSEA2 = 0.03, 0.045
GOOD_SRMSR = 0.05
_MIN_ERROR_REDUCTION = 0.2
"""A skill is poorly measured where the test removes less than this share of the base rate's errors."""
_MIN_ACCURACY = 0.8
_DEFAULT_GATE = FitSettings()
_MAX_DIVERGENT_SHARE = 0.01
_MAX_RELATIVE_SCORE_ERROR = 0.05
_MAX_UNUSUAL_SHARE = 0.03
_DECISIVE_BIC = 10
_ITEM_FINDINGS = {
    ItemFlag.KEY: "Check the key of {}.",
    ItemFlag.CONSTANT: "Every student scored the same on {}.",
    ItemFlag.WEAK: "Stronger students do little better than weaker ones on {}.",
    ItemFlag.IDLE: "The listed skills make no difference on {}.",
    ItemFlag.MISFIT: "The model misses the curve of {}.",
    ItemFlag.HUB: "Several correlations are off for {}.",
}

type Mark = Literal["sound", "note", "review", "unchecked"]


class SummaryAnswer(NamedTuple):
    question: str
    mark: Mark
    text: str
    section: str
    """The id of the page's section that has the details."""


def assess_convergence(fit: FitSummary | None) -> SummaryAnswer:
    """`fit` is None under a frozen calibration."""
    question = "Did the fit converge?"
    if fit is None:
        text = "Nothing was fitted here. The scores use a frozen calibration, which passed the gate."
        return SummaryAnswer(question, "sound", text, "convergence")
    gate = fit["gate"]
    sentences = [
        f"{'Yes' if fit['converged'] else 'No'}. The largest R-hat is {format_number(fit['max_rhat'], 3)} "
        f"(limit {gate['max_rhat']}) and the least effective sample size is {format_number(fit['min_ess'])} "
        f"(at least {gate['min_ess']} needed)."
    ]
    if not fit["converged"]:
        sentences.append(f"Worst: {format_name_list([entry['parameter'] for entry in fit['worst']], 4)}.")
    if gate["max_rhat"] > _DEFAULT_GATE.max_rhat or gate["min_ess"] < _DEFAULT_GATE.min_ess:
        sentences.append(
            f"This gate is looser than the usual {_DEFAULT_GATE.max_rhat} and {_DEFAULT_GATE.min_ess}."
        )
    if (
        divergent_share := fit["divergences"] / (fit["chains"] * fit["draws"] * fit["thin"])
    ) > _MAX_DIVERGENT_SHARE:
        sentences.append(f"{format_percent(divergent_share, 1)} of the sampler's steps diverged.")
    return SummaryAnswer(question, "review" if sentences[1:] else "sound", " ".join(sentences), "convergence")


def assess_model_choice(evidence: Evidence) -> SummaryAnswer | None:
    """None where no other model was fitted."""
    question, comparison = "Is the right model reported?", evidence.comparison
    if isinstance(comparison, SkippedCheck):
        return (
            None if evidence.frozen else SummaryAnswer(question, "unchecked", comparison.reason, "comparison")
        )
    reported, *others = comparison.models
    if not others:
        return None
    margins = {row.model: reported.bic - row.bic for row in others if row.bic and reported.bic}
    winners = sorted(
        (name for name in margins if margins[name] > _DECISIVE_BIC), key=lambda name: -margins[name]
    )
    sentences = []
    if evidence.selection_reason:
        sentences.append(f"`auto` reports {reported.model}, because {evidence.selection_reason}.")
        # That reason covers the other model of `auto`, unless it would have won but for the gate.
        unconverged = [row.model for row in others if row.sampled and not row.converged]
        winners = [name for name in winners if name not in AUTO_MODELS or name in unconverged]
    sentences += [
        f"{name} explains the answers better than the reported {reported.model}, "
        f"by {format_number(margins[name])} in BIC."
        for name in winners
    ]
    if margins and not sentences:
        sentences.append(f"No model that was compared has a clearly better BIC than {reported.model}.")
    leader = max(comparison.models, key=lambda row: row.loo or -math.inf)
    if leader.model not in winners and (reported.loo_behind or 0) > max(2 * (reported.loo_se or 0), 4):
        sentences.append(f"By LOO, {leader.model} predicts better, by {format_number(reported.loo_behind)}.")
    if unranked := [row.model for row in others if row.model not in margins]:
        sentences.append(f"No BIC to compare for {format_name_list(unranked)}.")
    # One ability is a special case of continuous skills: its lower BIC only says that they move together.
    decisive = [name for name in winners if not (evidence.continuous and name in ABILITY_MODELS)]
    if reported.uses_times:
        # Its BIC pays for parameters that only the times identify, so the likelihood must be better too.
        threshold = (reported.max_log_likelihood or 0) + _DECISIVE_BIC / 2
        likelier = [row.model for row in others if (row.max_log_likelihood or -math.inf) > threshold]
        decisive = [name for name in decisive if name in likelier]
        if winners and not decisive:
            sentences.append(
                "That comes from having fewer parameters: BIC does not credit what the times add."
            )
    mark: Mark = "review" if decisive else "note" if winners else "sound" if margins else "unchecked"
    return SummaryAnswer(question, mark, " ".join(sentences), "comparison")


def assess_added_value(evidence: Evidence) -> SummaryAnswer:
    question = "Do the skills say more than the total score?"
    if len(evidence.skills) == 1:
        text = "No. There is one skill, so its result and the total score measure the same thing."
        return SummaryAnswer(
            question,
            "note" if evidence.continuous or evidence.skills_add_value else "review",
            text,
            "comparison",
        )
    answers = "the answers in the calibration group" if evidence.frozen else "the answers"
    mark: Mark
    if evidence.skills_add_value:
        mark, text = "sound", f"Yes. The skill model explains {answers} better than one ability does (BIC)."
    elif evidence.continuous:
        mark = "note"
        text = (
            f"No. One ability explains {answers} as well (BIC). Statuses against the cut still hold, but "
            "the pages say that the skills move together, and name no personal strengths or weaknesses."
        )
    else:
        mark = "review"
        text = (
            f"No. The skill model does not explain {answers} better than one ability does (BIC), so no "
            "statuses are given. `model: auto` also fits continuous skills, which can give them."
        )
    if evidence.continuous and not isinstance(evidence.traits, SkippedCheck):
        correlations = [
            value for index, row in enumerate(evidence.traits.correlations) for value in row[:index]
        ]
        bounds = dict.fromkeys(f"{bound(correlations):.2f}" for bound in (min, max))
        text += f" The skills correlate {' to '.join(bounds)}."
    if not evidence.subscores.reason:
        adding_count = sum(bool(skill.adds_value) for skill in evidence.skills.values())
        text += f" By PRMSE, {adding_count} of the {len(evidence.skills)} raw subscores add to the total."
    return SummaryAnswer(question, mark, text, "comparison")


def assess_model_fit(evidence: Evidence, withholds_total: bool) -> SummaryAnswer:
    """With `withholds_total`, the text has no observed score."""
    question, m2, pairs = "Does the model fit the answers?", evidence.m2, evidence.pairs
    if isinstance(pairs, SkippedCheck):
        return SummaryAnswer(question, "unchecked", pairs.reason, "fit")
    excess_srmsr = math.sqrt(max(pairs.srmsr**2 - pairs.srmsr_by_chance**2, 0))
    rmsea = 0 if isinstance(m2, SkippedCheck) else m2.rmsea2
    fits = rmsea <= FAIR_RMSEA2 and excess_srmsr <= GOOD_SRMSR
    score_misfit = _describe_score_misfit(evidence.predictive)
    if score_misfit and withholds_total:
        score_misfit = ["The mean or the SD of the scores is not what the model expects."]
    answer = (
        "Not well."
        if not fits
        else "Partly."
        if score_misfit
        else "Yes."
        if rmsea <= GOOD_RMSEA2
        else "Adequately."
    )
    sentences = [
        answer,
        f"SRMSR is {pairs.srmsr:.3f}, where chance alone would give {pairs.srmsr_by_chance:.3f}.",
    ]
    if isinstance(m2, SkippedCheck):
        sentences.append("M2 could not be computed.")
    else:
        sentences.append(f"RMSEA2 is {rmsea:.3f} (good to {GOOD_RMSEA2}, adequate to {FAIR_RMSEA2}).")
        if m2.p < 0.05 and fits and not score_misfit:
            sentences.append("M2 rejects an exact fit, but the misfit is small.")
    return SummaryAnswer(
        question,
        "sound" if fits and not score_misfit else "review",
        " ".join(sentences + score_misfit),
        "fit",
    )


def _describe_score_misfit(predictive: PredictiveChecks | SkippedCheck) -> list[str]:
    """A sentence for each material difference between real and simulated scores, which M2 can overlook."""
    if isinstance(predictive, SkippedCheck):
        return []
    checks = {"average": predictive.checks["mean"], "have an SD of": predictive.checks["spread"]}
    return [
        f"Scores {verb} {format_percent(check.observed, 1)}, "
        f"where the model expects {format_percent(check.expected, 1)}."
        for verb, check in checks.items()
        if check.flagged and abs(check.observed - check.expected) > _MAX_RELATIVE_SCORE_ERROR * check.expected
    ]


def assess_accuracy(evidence: Evidence) -> SummaryAnswer:
    question, accuracy = "How often is a status wrong?", evidence.accuracy
    if not (evidence.continuous or evidence.skills_add_value):
        return SummaryAnswer(
            question, "note", "No statuses are given: every tested skill reads unclear.", "skills"
        )
    if isinstance(accuracy, SkippedCheck) or not accuracy.skills:
        return SummaryAnswer(question, "unchecked", accuracy.reason or "No skill was tested.", "skills")
    skills = accuracy.skills.values()
    decided_count = sum(skill.students * skill.clear_share for skill in skills)
    correct_count = sum(skill.students * skill.clear_share * (skill.clear_accuracy or 0) for skill in skills)
    decided_share = decided_count / sum(skill.students for skill in skills)
    text = f"{format_percent(decided_share)} of results are mastered or not yet, and the rest unclear."
    if decided_count:
        error_rate = format_percent(1 - correct_count / decided_count, 1)
        text += f" If the model is right, {error_rate} of the former are wrong."
    weak = [
        name
        for name, skill in accuracy.skills.items()
        if skill.accuracy < max(_MIN_ACCURACY, skill.base_rate + _MIN_ERROR_REDUCTION * (1 - skill.base_rate))
    ]
    text += f" Poorly measured: {format_name_list(weak)}." if weak else ""
    return SummaryAnswer(question, "review" if weak else "sound", text, "skills")


def assess_qmatrix(
    evidence: Evidence, flagged: Mapping[ItemFlag, list[str]], unidentified: list[str]
) -> SummaryAnswer:
    """`flagged` has the items by flag, and `unidentified` the skills that the Q-matrix may not identify."""
    validation, rivals, alarms = evidence.qmatrix, evidence.rivals, []
    if items := flagged[ItemFlag.QMATRIX]:
        alarms.append(f"The answers dispute the skills of {_format_items(items)}. Nothing was changed.")
    if not isinstance(rivals, SkippedCheck) and (
        better := [row.name for row in rivals.qmatrices if row.better]
    ):
        alarms.append(f"A rival Q-matrix fits better: {format_name_list(better)}.")
    if unidentified and len(evidence.skills) > 1:
        alarms.append(f"It may not identify {format_name_list(unidentified)}.")
    mark: Mark = "sound"
    sentences = []
    if isinstance(validation, SkippedCheck):
        mark, sentences = "unchecked", [validation.reason]
    elif not items:
        sentences = [
            f"The answers dispute none of the {format_number(validation.tests)} cells that were tested."
        ]
        if not evidence.skills_add_value:
            mark = "unchecked"
            sentences.append("But they do not tell the skills apart, so nearly any Q-matrix would pass.")
    if incomplete := flagged[ItemFlag.INCOMPLETE]:
        sentences.append(f"Residual ability weighs on {_format_items(incomplete)} (low c).")
    return SummaryAnswer(
        "Is the Q-matrix right?", "review" if alarms else mark, " ".join(alarms + sentences), "qmatrix"
    )


def assess_items(evidence: Evidence, flagged: Mapping[ItemFlag, list[str]]) -> SummaryAnswer:
    """`flagged` has the items by flag. The answer claims nothing about a check that was not made."""
    alarms = [
        template.format(_format_items(flagged[flag]))
        for flag, template in _ITEM_FINDINGS.items()
        if flagged[flag]
    ]
    statistics, fit, pairs, passed, skipped = evidence.items, evidence.item_fit, evidence.pairs, [], []
    if isinstance(fit, SkippedCheck):
        skipped.append(f"Item fit was not tested. {fit.reason}")
    else:
        passed.append(f"None of {_format_count(len(fit.items), 'item')} misfits.")
        if not isinstance(statistics, SkippedCheck) and (
            untested := [item for item in statistics.items if item not in fit.items]
        ):
            skipped.append(f"Too few students to test {_format_items(untested)}.")
    if isinstance(pairs, SkippedCheck):
        skipped += [f"No pair of items was tested. {pairs.reason}"] * evidence.calibrated
    elif pairs.flagged:
        names = format_name_list([" with ".join(pair.items) for pair in pairs.flags], 3)
        alarms.append(
            f"The model misjudges the correlation of {_format_count(pairs.flagged, 'pair')}: {names}."
        )
    else:
        passed.append(f"None of {_format_count(pairs.pairs, 'pair')} of items is dependent.")
    mark: Mark = "review" if alarms else "unchecked" if skipped else "sound"
    return SummaryAnswer("Do the items work?", mark, " ".join((alarms or passed) + skipped), "items")


def assess_fairness(evidence: Evidence, flagged: Mapping[ItemFlag, list[str]]) -> SummaryAnswer:
    """`flagged` has the items by flag."""
    question, dif = "Is any item harder for one group?", evidence.dif
    if isinstance(dif, SkippedCheck):
        return SummaryAnswer(question, "unchecked", dif.reason, "fairness")
    text = f"None was found in {_format_count(len(dif.comparisons), 'comparison')} of groups."
    if dif.flags:
        variables = format_name_list(dict.fromkeys(flag.variable for flag in dif.flags))
        items = _format_items(flagged[ItemFlag.DIF])
        text = f"Students with the same score fare differently by {variables} on {items}."
    if untested_count := sum(dif.untested_groups.values()):
        text += f" {_format_count(untested_count, 'group')} could not be tested."
    mark: Mark = "review" if dif.flags else "note" if untested_count else "sound"
    return SummaryAnswer(question, mark, text, "fairness")


def assess_person_fit(evidence: Evidence, withholds_total: bool) -> SummaryAnswer:
    """With `withholds_total`, the text only compares the share of flagged students with its limit."""
    question, person_fit = "Do students answer as the model expects?", evidence.student_fit
    if isinstance(person_fit, SkippedCheck):
        return SummaryAnswer(question, "unchecked", person_fit.reason, "students")
    share = person_fit.unusual / person_fit.students
    mark: Mark = "sound" if share <= _MAX_UNUSUAL_SHARE else "review"
    amount = "Fewer than 1%" if share < 0.01 else format_percent(share)
    if withholds_total:
        amount = f"{'At most' if mark == 'sound' else 'More than'} {format_percent(_MAX_UNUSUAL_SHARE)}"
    text = f"{amount} have an unusual pattern of answers."
    return SummaryAnswer(question, mark, text + " Their staff pages carry a note.", "students")


def assess_times(fluency: FluencySummary) -> SummaryAnswer:
    """`fluency` is that section of the fit's summary."""
    unseparated = [skill for skill, figures in fluency["skills"].items() if not figures["separated"]]
    text = "Yes, on every skill."
    if unseparated:
        text = f"Not on {format_name_list(unseparated)}, so nobody is called slow or fluent there."
    text += "" if fluency["time_fit"]["fits"] else " The times depart from the lognormal model."
    mark: Mark = "sound" if not unseparated and fluency["time_fit"]["fits"] else "review"
    return SummaryAnswer("Do the times tell slow from fluent?", mark, text, "times")


def assess_link(link: LinkSummary) -> SummaryAnswer:
    """`link` is that section of the fit's summary."""
    text = "Yes." if link["linked"] else f"No: {link['reason']}."
    text += f" Anchors that drifted: {format_name_list(link['drifted'])}." if link["drifted"] else ""
    mark: Mark = "sound" if link["linked"] and not link["drifted"] else "review"
    return SummaryAnswer("Is this form on the earlier one's scale?", mark, text, "convergence")


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_items(items: list[str]) -> str:
    return f"item{'s' * (len(items) > 1)} {format_name_list(items, 6)}"
