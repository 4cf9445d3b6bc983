"""Rival Q-matrices for one test, each fitted with the same model to the same students."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from masterymap.errors import InputError
from masterymap.evidence.comparison import create_likelihood_function
from masterymap.evidence.findings import NotComputableError, run_check
from masterymap.fitting.frames import build_design
from masterymap.io.ids import match_names
from masterymap.models.base import Model, ModelSpecification
from masterymap.models.design import AssessmentDesign, ResponseMatrix
from masterymap.models.mixture import MixtureModel
from masterymap.models.registry import build_model, get_capabilities
from masterymap.numerics.arrays import Booleans, Floats, Points, sample_rows
from masterymap.schemas.evidence import RivalComparison, RivalQMatrix, SkippedCheck
lazy from masterymap.fitting.modes import fit_hoirt_mode
lazy from masterymap.inference.gibbs.engine import GibbsEngine
lazy from masterymap.inference.gibbs.marginal import estimate_log_likelihood
lazy from masterymap.inference.mixture.modes import find_mode

IN_USE = "In use"
_MAX_STUDENTS = 5000
_HELD_OUT_SHARE = 0.25
_START_COUNT = 3
_MAX_SUMMED_SKILLS = 10
_MAX_SKILLS_FOR_REPORTED_MODEL = 8
_GIBBS_DRAWS, _LIKELIHOOD_SAMPLES = 200, 256
_MIN_BIC_GAIN = 2


def build_rival_design(design: AssessmentDesign, qmatrix: pd.DataFrame) -> AssessmentDesign:
    """The items of `design` under `qmatrix`. Rows for other items are skipped: they may be under `ignore`."""
    names = match_names(qmatrix.index, design.items)
    qmatrix = qmatrix.loc[list(names)].rename(index=names)
    qmatrix = qmatrix.loc[:, qmatrix.any()]
    points = dict(zip(design.items, design.points.tolist(), strict=True))
    pairs = [(design.skills[before], design.skills[after]) for before, after in design.prerequisites]
    prerequisites = [pair for pair in pairs if set(pair) <= set(qmatrix.columns)]
    return build_design(pd.DataFrame(columns=design.items), qmatrix, points, prerequisites)


def compare_qmatrices(
    design: AssessmentDesign,
    rivals: Mapping[str, Callable[[], pd.DataFrame]],
    specification: ModelSpecification,
    steps: Points,
    rng: np.random.Generator,
) -> RivalComparison:
    """The Q-matrix of `design` against each of `rivals`, on a sample of `steps`.

    Each rival is a function that reads its Q-matrix, so that one invalid file affects no other.
    `specification` is the reported model's.
    """
    designs, unreadable = {}, []
    for name, read_qmatrix in rivals.items():
        try:
            designs[name] = build_rival_design(design, read_qmatrix())
        except InputError as error:
            unreadable.append(RivalQMatrix(name=name, reason=str(error)))
    specification = _select_common_model(specification, [design, *designs.values()])
    steps = steps[sample_rows(len(steps), _MAX_STUDENTS, rng)]
    held_out = rng.permutation(len(steps)) < _HELD_OUT_SHARE * len(steps)
    evaluate = partial(_evaluate_qmatrix, specification, steps, held_out, int(rng.integers(1 << 31)))
    rows = [current := evaluate(IN_USE, design)]
    for name, rival in designs.items():
        row = run_check(partial(evaluate, name, rival, current))
        rows.append(RivalQMatrix(name=name, reason=row.reason) if isinstance(row, SkippedCheck) else row)
    reduced = get_capabilities(specification.name).has_residual and not specification.residual
    return RivalComparison(
        qmatrices=[*rows, *unreadable],
        model="rrum" if reduced else specification.name,
        students=len(steps),
        held_out=held_out.sum(),
    )


def _select_common_model(reported: ModelSpecification, designs: list[AssessmentDesign]) -> ModelSpecification:
    """`reported` where it is fast for all of `designs`, and otherwise the R-RUM."""
    capabilities = get_capabilities(reported.name)
    small = max(len(design.skills) for design in designs) <= _MAX_SKILLS_FOR_REPORTED_MODEL
    if capabilities.skills == "continuous" or (small and "mixture" in capabilities.engines):
        return reported
    return ModelSpecification("rrum")


def _evaluate_qmatrix(
    specification: ModelSpecification,
    steps: Points,
    held_out: Booleans,
    seed: int,
    name: str,
    design: AssessmentDesign,
    current: RivalQMatrix | None = None,
) -> RivalQMatrix:
    """`better` is relative to `current`."""
    try:
        model, values = estimate_parameters(specification, design, steps, seed)
    except InputError as error:
        raise NotComputableError(str(error)) from error
    log_likelihood = _sum_log_likelihood(model, values, steps)
    bic = model.n_parameters * np.log(len(steps)) - 2 * log_likelihood
    predicted = _sum_log_likelihood(
        *estimate_parameters(specification, design, steps[~held_out], seed), steps[held_out]
    )
    return RivalQMatrix(
        name=name,
        skills=len(design.skills),
        n_parameters=model.n_parameters,
        log_likelihood=log_likelihood,
        bic=bic,
        held_out=predicted,
        better=current is not None
        and bic + _MIN_BIC_GAIN < (current.bic or 0)
        and predicted > (current.held_out or 0),
    )


def estimate_parameters(
    specification: ModelSpecification, design: AssessmentDesign, steps: Points, seed: int
) -> tuple[Model, Floats]:
    """The model and its posterior mode given `steps` or, with too many discrete skills, its median."""
    responses = ResponseMatrix(steps)
    if get_capabilities(specification.name).skills == "continuous":
        return fit_hoirt_mode(design, responses, seed, 1)
    model = build_model(specification, design)
    assert isinstance(model, MixtureModel)
    if len(design.skills) <= _MAX_SUMMED_SKILLS:
        return model, find_mode(model, responses, seed, _START_COUNT)
    (chain,) = GibbsEngine(model, responses).create_chains([np.random.SeedSequence(seed)], 1)
    chain.warm_up()
    return model, np.median(chain.advance(_GIBBS_DRAWS, 1).draws, axis=0)


def _sum_log_likelihood(model: Model, values: Floats, steps: Points) -> float:
    if isinstance(model, MixtureModel) and len(model.design.skills) > _MAX_SUMMED_SKILLS:
        problem = GibbsEngine(model, ResponseMatrix(steps)).problem
        return estimate_log_likelihood(
            problem, np.ascontiguousarray(model.to_free(values)), _LIKELIHOOD_SAMPLES
        )
    return create_likelihood_function(model, steps)(values).sum()
