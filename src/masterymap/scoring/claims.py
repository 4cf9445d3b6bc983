"""The thresholds that turn estimates into claims. Each result holds indexes into a tuple of labels."""

import numpy as np

from masterymap.config.fit import ScoreSettings
from masterymap.numerics.arrays import Booleans, Floats, Integers
from masterymap.schemas.scores import RELATIVE_LABELS
from masterymap.scoring.estimates import SkillEstimates
from masterymap.storage import FLUENCIES, STATUSES

NO_LABEL = -1
RELATIVE_PROBABILITY = 0.9
"""A skill is a relative strength or weakness from this probability."""
STRICT_RELATIVE_PROBABILITY = 0.95
"""Where some skill is locally dependent, which also makes the others look more distinct than they are."""


def classify_status(p_mastery: Floats, tested: Booleans, settings: ScoreSettings) -> Integers:
    """Students × skills of indexes into STATUSES. A `tested` skill whose `p_mastery` is NaN is `unclear`."""
    return _select_label_index(
        STATUSES,
        not_tested=~tested,
        mastered=p_mastery >= settings.mastered,
        not_yet=p_mastery <= settings.not_yet,
    )


def classify_relative(estimates: SkillEstimates, tested: Booleans, compared: Booleans) -> Integers:
    """Students × skills of indexes into RELATIVE_LABELS, or NO_LABEL.

    Only a student who was `tested` on two of the `compared` skills can have a label, and only on those.
    """
    eligible = tested & compared
    eligible &= eligible.sum(axis=1, keepdims=True) >= 2
    probabilities = {"strength": estimates.p_strength, "weakness": estimates.p_weakness}
    threshold = RELATIVE_PROBABILITY if compared.all() else STRICT_RELATIVE_PROBABILITY
    conditions = [eligible & (probabilities[label] >= threshold) for label in RELATIVE_LABELS]
    return np.select(conditions, np.arange(len(conditions), dtype=np.int8), np.int8(NO_LABEL))


def classify_fluency(
    estimates: SkillEstimates, status: Integers, timed: Booleans, separated: Booleans, settings: ScoreSettings
) -> Integers:
    """Students × skills of indexes into FLUENCIES, which are 0 unless `status` is mastered and `timed`.

    A skill that the times have not `separated` into slow and fluent is `unclear`.
    """
    assert estimates.p_fluent is not None and estimates.p_slow is not None
    fluency = _select_label_index(
        FLUENCIES,
        fluent=separated & (estimates.p_fluent >= settings.mastered),
        slow=separated & (estimates.p_slow >= settings.mastered),
    )
    return fluency * ((status == STATUSES.index("mastered")) & timed)


def _select_label_index(labels: tuple[str | None, ...], **conditions: Booleans) -> Integers:
    """The index in `labels` of the first of `conditions` that holds, or else of `unclear`."""
    indexes = [np.int8(labels.index(label)) for label in conditions]
    return np.select(list(conditions.values()), indexes, np.int8(labels.index("unclear")))
