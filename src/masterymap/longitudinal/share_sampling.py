"""Expected shares at a fixed quasi-Monte Carlo sample of normally distributed traits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from masterymap.inference.traits.propagation import build_group_tables
from masterymap.longitudinal.transition import NormalStates
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Singles
from masterymap.numerics.quasirandom import generate_normal_points
from masterymap.scoring.estimates import COVERAGE

_SAMPLE_SIZE = 512
_MAX_SAMPLED_ENTRIES = 1 << 17
_MAX_STATE_ENTRIES = 1 << 19


class SampleSummary(NamedTuple):
    """Each array is students × skills."""

    mean: Floats
    low: Floats
    high: Floats
    sd: Floats


def summarize_shares(
    design: AssessmentDesign, parameters: TraitParameters, traits: NormalStates
) -> SampleSummary:
    """The expected share of each skill on the items of `design` and `parameters`, with its 90% interval.

    Where `traits` concatenates an earlier and a later set of traits, it is the later share less the earlier.
    """
    tables, skill_count = build_group_tables(parameters), len(design.skills)
    group_count, node_count = tables.nodes.shape
    curves = np.zeros(tables.nodes.shape, np.float32)
    np.add.at(curves, tables.group, design.compute_step_points(tables.probabilities.T).T)
    slopes = np.diff(curves, axis=1, append=curves[:, -1:])
    spacing = (tables.nodes[:, -1] - tables.nodes[:, 0]) / (node_count - 1)
    occasions = np.eye(traits.mean.shape[1] // skill_count)
    # In node spacings from each group's first node.
    projection = np.kron(occasions, tables.projection / spacing[:, None])
    origin = np.tile(tables.nodes[:, 0] / spacing, len(occasions))
    first_node = np.tile(np.arange(group_count) * node_count, len(occasions))[:, None]
    point_shares = (tables.projection.T > 0) * design.share_weights.max(axis=0)[:, None]
    to_shares = np.kron([-1, 1][-len(occasions) :], point_shares).astype(np.float32)
    points = generate_normal_points(_SAMPLE_SIZE, traits.mean.shape[1]).T.astype(np.float32)

    summary = np.empty((len(SampleSummary._fields), len(traits.mean), skill_count))
    for rows in _split_rows(len(traits.mean), _MAX_SAMPLED_ENTRIES // (len(projection) * _SAMPLE_SIZE)):
        root = np.linalg.cholesky(traits.covariance[rows] + 1e-6 * np.eye(len(points)))
        position = (projection @ root).astype(np.float32) @ points
        position += (traits.mean[rows] @ projection.T - origin).astype(np.float32)[..., None]
        position.clip(0, node_count - 1, out=position)
        node = np.floor(position)
        entry = node.astype(np.intp) + first_node
        summary[:, rows] = _summarize_sample(
            to_shares @ (curves.take(entry) + (position - node) * slopes.take(entry))
        )
    return SampleSummary(*summary)


def split_students(student_count: int, skill_count: int) -> Iterator[slice]:
    """Batches of `student_count` students whose covariances over `skill_count` skills take bounded memory."""
    return _split_rows(student_count, _MAX_STATE_ENTRIES // (skill_count + 1) ** 2)


def _split_rows(row_count: int, batch_size: int) -> Iterator[slice]:
    size = max(batch_size, 1)
    return (slice(start, start + size) for start in range(0, row_count, size))


def _summarize_sample(sample: Singles) -> list[Singles]:
    sample.sort(axis=2)
    index, fraction = divmod(_SAMPLE_SIZE * (1 - COVERAGE) / 2 - 0.5, 1)
    low, high = (
        (1 - fraction) * ordered[..., int(index)] + fraction * ordered[..., int(index) + 1]
        for ordered in (sample, sample[..., ::-1])
    )
    mean = sample.mean(axis=2)
    return [mean, np.minimum(low, mean), np.maximum(high, mean), sample.std(axis=2)]
