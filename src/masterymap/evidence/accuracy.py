"""Classification accuracy and consistency, each beside what is achieved with no test at all."""

import numpy as np

from masterymap.inference.posterior import ComponentPosterior
from masterymap.numerics.arrays import Booleans, Floats
from masterymap.schemas.evidence import ProfileAccuracy, SkillAccuracy


def compute_skill_accuracy(p_mastery: Floats, mastered: Booleans, decided: Booleans) -> SkillAccuracy:
    """One skill, over the students who were tested on it.

    Args:
        p_mastery: The posterior probability of mastery.
        mastered: The classification to evaluate.
        decided: Whether the published status is other than `unclear`.
    """
    p_correct, prevalence = np.where(mastered, p_mastery, 1 - p_mastery), p_mastery.mean()
    return SkillAccuracy(
        students=len(p_correct),
        prevalence=prevalence,
        accuracy=p_correct.mean(),
        base_rate=max(prevalence, 1 - prevalence),
        clear_share=decided.mean(),
        clear_accuracy=p_correct[decided].mean() if decided.any() else None,
    )


def compute_profile_accuracy(posterior: ComponentPosterior) -> ProfileAccuracy:
    """The probability that a student's whole profile is correct, and the largest profile's share."""
    patterns, weights = posterior.sum_by_pattern()
    if posterior.sampled:
        # The maximum over a small sample is biased upward, so the marginal classifications are evaluated.
        classified = posterior.design.encode_patterns(posterior.p_mastery > 0.5)
        rows, columns = weights.nonzero()
        accuracy = weights[rows, columns][patterns[columns] == classified[rows]].sum() / len(classified)
    else:
        accuracy = weights.max(axis=1).mean()
    return ProfileAccuracy(accuracy=accuracy, base_rate=weights.mean(axis=0).max())


def compute_consistency(first: Floats, second: Floats, tested: Booleans) -> tuple[Floats, Floats]:
    """By skill, the share of classifications on which two administrations agree, and the share by chance.

    `first` and `second` are students × skills of mastery probabilities, used where `tested` is true.
    """

    def compute_share(mask: Booleans) -> Floats:
        return (mask & tested).sum(axis=0) / tested.sum(axis=0)

    before, after = compute_share(first > 0.5), compute_share(second > 0.5)
    return compute_share((first > 0.5) == (second > 0.5)), before * after + (1 - before) * (1 - after)
