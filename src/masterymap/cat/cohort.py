"""The students of a study, real or simulated, with the reference results for their short tests."""

from dataclasses import dataclass

import numpy as np

from masterymap.cat.administration import Administrator
from masterymap.cat.assembly.constraints import AssemblyConstraints
from masterymap.cat.assembly.integer_program import is_feasible, require_feasible
from masterymap.cat.bank import ItemBank
from masterymap.cat.errors import CatSkippedError
from masterymap.cat.examinees import Examinees, build_real_examinees, build_simulated_examinees
from masterymap.cat.posteriors.ability import build_ability_grid
from masterymap.cat.posteriors.base import SkillModel
from masterymap.cat.posteriors.patterns import PatternSkillModel, find_closest_components
from masterymap.cat.posteriors.traits import TraitSkillModel
from masterymap.config.cat import Blueprint
from masterymap.config.fit import ScoreSettings
from masterymap.models.base import MixtureComponents
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Points, find_forms


@dataclass(frozen=True, eq=False)
class Cohort:
    ids: list[str]
    examinees: Examinees
    theta: Floats
    classifications: PatternCodes
    """Students × thresholds, as in an `AdministrationLog`."""
    tested: PatternCodes
    """The skills of each student's available items. The others do not count toward agreement."""


def sample_students(
    presented: Booleans, constraints: AssemblyConstraints, length: int, count: int, seed: int
) -> tuple[Integers, int]:
    """Up to `count` rows of students × items `presented`, in an order drawn with `seed`.

    Students whose items cannot make a test of `length` under `constraints` are dropped from the sample, and
    their number is returned with it.
    """
    answered = np.flatnonzero(presented.any(axis=1))
    sample = np.random.default_rng([seed, 1]).permutation(answered)[:count]
    if len(sample) < 2:
        raise CatSkippedError(
            "Replay needs the answers of at least two students.", "Set `cat: {mode: simulate}`."
        )
    if not constraints.names:
        return sample, 0
    booklets, booklet = find_forms(presented[sample])
    lengths = np.minimum(booklets.sum(axis=1), length).tolist()
    feasible = np.array([is_feasible(constraints, *pair) for pair in zip(booklets, lengths, strict=True)])
    kept = sample[feasible[booklet]]
    if len(kept) < 2:
        most_common = int((np.bincount(booklet) * ~feasible).argmax())
        require_feasible(constraints, booklets[most_common], lengths[most_common])
    return kept, len(sample) - len(kept)


def build_replay_cohort(
    bank: ItemBank,
    ids: list[str],
    points: Points,
    constraints: AssemblyConstraints,
    score_settings: ScoreSettings | None,
    seed: int,
) -> Cohort:
    """The real students `ids`, whose reference is their result on all of students × items `points`."""
    examinees, max_length = build_real_examinees(points, seed), int((points >= 0).sum(axis=1).max())
    administrator = Administrator(bank, "fixed", Blueprint(), constraints, max_length, score_settings)
    full = administrator.administer(examinees)
    last = (np.arange(len(ids)), full.length - 1)
    tested = np.bitwise_or.reduce((points >= 0) * bank.design.item_codes, axis=1)
    return Cohort(ids, examinees, full.theta[last].astype(float), full.classifications[last], tested)


def build_ability_model(bank: ItemBank) -> PatternSkillModel:
    """The ability model of `bank`, on a grid that is fine enough to stand for a normal population."""
    grid, ability = build_ability_grid(bank.ability), bank.ability
    density = np.exp(-0.5 * ((grid - ability.mean) / ability.sd) ** 2)
    no_skills = np.zeros(len(grid), np.uint32)
    components = MixtureComponents(ability.compute_probabilities(grid), density, no_skills, grid)
    return PatternSkillModel(bank.design, components)


def simulate_cohort(bank: ItemBank, generator: SkillModel, count: int, seed: int) -> Cohort:
    """`count` students drawn with `seed` from `generator`, a model of the items of `bank`.

    It gives them a true ability or true skills, but not both. The other is taken to be the value that best
    explains their expected responses to the whole bank.
    """
    components, index = generator.draw_students(count, np.random.default_rng([seed, 2]))
    has_skills = not isinstance(generator, PatternSkillModel) or generator.components.pattern.any()
    theta, pattern = components.theta, components.pattern
    if has_skills:
        abilities = build_ability_model(bank).components
        theta = abilities.theta[find_closest_components(bank.design, components, abilities)]
    # Mastery of a continuous skill is defined by the expected share, which every generator has.
    if not has_skills or isinstance(bank.skill_model, TraitSkillModel):
        pattern = bank.skill_model.find_true_patterns(components)
    ids = [f"sim{number:0{len(str(count))}}" for number in range(1, count + 1)]
    tested = np.full(count, np.bitwise_or.reduce(bank.design.item_codes))
    examinees = build_simulated_examinees(index, components.probabilities, seed)
    return Cohort(ids, examinees, theta[index], np.repeat(pattern[index, None], 3, axis=1), tested)
