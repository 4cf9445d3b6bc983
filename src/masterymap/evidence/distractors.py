"""Distractor analysis: who chose each option of the multiple-choice items."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from masterymap.evidence.findings import NotComputableError
from masterymap.evidence.rest_scores import assign_quantile_bins, compute_rest_scores
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Points
from masterymap.schemas.evidence import DistractorAnalysis, OptionStatistic

OTHER_OPTION = "Other"
"""Pools every answer that is no option label: a typed answer could identify its writer."""

_OPTION_LABEL = re.compile(r"[A-Z0-9]|TRUE|FALSE", re.IGNORECASE)
_MAX_OPTIONS = 10
_MIN_CHOOSERS = 10
_CRITICAL_Z = 2.33


def analyze_distractors(
    design: AssessmentDesign, points: Points, options: pd.DataFrame, keys: Mapping[str, str]
) -> DistractorAnalysis:
    """For each option, its share of all students and of the lowest and highest third, and their rest score.

    Args:
        design: The items.
        points: Students × items.
        options: The rows of `points`, with a column per multiple-choice item. An empty string is a blank.
        keys: The correct option by item id, where it is known.
    """
    used = {item: _select_labels(options[item].dropna().unique()) for item in design.items if item in options}
    used = {item: labels for item, labels in used.items() if 0 < len(labels) <= _MAX_OPTIONS}
    if not used:
        raise NotComputableError("The export gives points, not the options that students chose.")
    rest_scores, label_sets, tables = compute_rest_scores(points), Counter(used.values()), {}
    for column, item in enumerate(design.items):
        if (
            item not in used
            or not (rows := (points[:, column] >= 0) & options[item].notna().to_numpy()).any()
        ):
            continue
        codes, answers = pd.factorize(options[item][rows])
        chosen = np.array(
            [answer if answer in used[item] or not answer else OTHER_OPTION for answer in answers]
        )
        labels = _complete_labels(used[item] | _select_labels([keys.get(item, "")]), label_sets)
        extra_labels = [label for label in (OTHER_OPTION, "") if label in chosen]
        correct = points[rows, column] == design.points[column]
        choices = {label: (chosen == label)[codes] for label in [*sorted(labels), *extra_labels]}
        tables[item] = _describe_options(choices, keys.get(item), correct, rest_scores[rows, column])
    return DistractorAnalysis(items=tables)


def _select_labels(answers: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(_OPTION_LABEL.fullmatch, answers))


def _complete_labels(labels: frozenset[str], label_sets: Counter[frozenset[str]]) -> frozenset[str]:
    """The most frequent of the test's `label_sets` that includes `labels`: with the unchosen options."""
    supersets = [candidate for candidate in label_sets if labels <= candidate]
    return max(supersets, key=lambda candidate: (label_sets[candidate], len(candidate)), default=labels)


def _describe_options(
    choices: dict[str, Booleans], key: str | None, correct: Booleans, rest_scores: Floats
) -> list[OptionStatistic]:
    """`choices` marks the students who chose each option."""
    third = assign_quantile_bins(rest_scores, 3)
    standardized = (rest_scores - rest_scores.mean()) / (rest_scores.std() or 1)
    statistics = []
    for label, chose in choices.items():
        is_key = bool(correct[chose].all()) if chose.any() else label == key
        comparable = not is_key and label != "" and min(chose.sum(), correct.sum()) >= _MIN_CHOOSERS
        statistics.append(
            OptionStatistic(
                option=label,
                key=is_key,
                students=chose.sum(),
                share=chose.mean(),
                low=chose[third == 0].mean(),
                high=chose[third == third.max()].mean(),
                standing=standardized[chose].mean() if chose.any() else None,
                outranks_key=comparable
                and _compare_means(standardized[chose], standardized[correct]) > _CRITICAL_Z,
            )
        )
    return statistics


def _compare_means(first: Floats, second: Floats) -> float:
    """The z of the mean of `first` minus that of `second`, for scores of variance 1."""
    return (first.mean() - second.mean()) / np.sqrt(1 / len(first) + 1 / len(second))
