"""The approximation that whitens a Hamiltonian chain, and how warm-up draws improve it."""

import numpy as np
lazy from scipy.linalg import eigh

from masterymap.inference.hamiltonian import HMCMetric
from masterymap.numerics.arrays import Floats, Integers

MAX_DENSE_SIZE = 700
"""Past this a dense factor costs more than a gradient, and warm-up has too few draws to adapt it."""
_MAX_BLOCK_SIZE, _MIN_BLOCK_CORRELATION = 4, 0.05
_DIRECTION_COUNT = 48
# In the next metric, a dense one counts for this many draws per parameter, and small blocks for this many.
_PREVIOUS_METRIC_WEIGHT, _PREVIOUS_BLOCK_DRAWS = 0.5, 30
_MAX_SKEW = 0.85
_SKEW_WIDTH = 1.3
"""The skewing transform is spread over this many standard deviations."""
_SKEW_SHRINKAGE = 2.0
"""The skew is shrunk by this over the root of the draw count, so that a symmetric parameter stays so."""


def build_normal_metric(mean: Floats, precision: Floats, max_sd: Floats) -> HMCMetric:
    """The normal with this `mean` and `precision`, but no wider than independent normals with `max_sd`."""
    size, precision = len(mean), precision * np.outer(max_sd, max_sd)
    blocks = np.arange(size)[None] if size <= MAX_DENSE_SIZE else _find_blocks(precision)
    values, vectors = np.linalg.eigh(np.pad(precision, (0, 1))[blocks[:, :, None], blocks[:, None, :]])
    covariances = vectors / np.maximum(values, 1.0)[:, None] @ vectors.mT
    factors, directions, stretches = np.linalg.cholesky(covariances), np.empty((0, size)), np.empty(0)
    if len(blocks) > 1:
        whitened = _multiply_blocks(blocks, factors.mT, _multiply_blocks(blocks, factors.mT, precision).T)
        values, vectors = eigh(whitened.astype(np.float32), subset_by_index=(0, _DIRECTION_COUNT - 1))
        directions = np.ascontiguousarray(np.linalg.qr(vectors.astype(float))[0].T)
        least_values = (_multiply_blocks(blocks, factors, directions) ** 2).sum(axis=1)
        stretches = np.maximum(values, least_values).clip(max=1) ** -0.5
    zeros = np.zeros(size)
    return HMCMetric(
        zeros, blocks, factors, np.linalg.inv(factors), directions, stretches, mean, max_sd, zeros
    )


def _find_blocks(precision: Floats) -> Integers:
    """Small groups of parameters, such as an item's, joined in the order of their partial correlations."""
    scale = np.abs(np.diag(precision)).clip(min=1) ** -0.5
    correlations = np.triu(np.abs(precision) * np.outer(scale, scale), 1)
    rows, columns = np.nonzero(correlations > _MIN_BLOCK_CORRELATION)
    groups = [[index] for index in range(len(precision))]
    for pair in np.argsort(-correlations[rows, columns], kind="stable").tolist():
        first, second = groups[rows[pair]], groups[columns[pair]]
        if first is not second and len(first) + len(second) <= _MAX_BLOCK_SIZE:
            first += second
            for index in second:
                groups[index] = first
    padding = [-1] * _MAX_BLOCK_SIZE
    return np.array([(group + padding)[:_MAX_BLOCK_SIZE] for i, group in enumerate(groups) if group[0] == i])


def _split_blocks(blocks: Integers, vectors: Floats) -> Floats:
    """Blocks × their parameters × `vectors`, with zeros as padding."""
    columns = np.atleast_2d(vectors).T
    return np.vstack([columns, np.zeros(columns.shape[1])])[blocks]


def _multiply_blocks(blocks: Integers, matrices: Floats, vectors: Floats) -> Floats:
    """The block diagonal `matrices` times one vector, or times each row of `vectors`."""
    products = matrices @ _split_blocks(blocks, vectors)
    columns = np.empty((vectors.shape[-1] + 1, products.shape[-1]))
    columns[blocks] = products
    return columns[:-1].T.reshape(vectors.shape)


def _stretch_vectors(metric: HMCMetric, vectors: Floats, power: float) -> Floats:
    return vectors + vectors @ metric.directions.T * (metric.stretches**power - 1) @ metric.directions


def apply_factor(metric: HMCMetric, positions: Floats) -> Floats:
    """The deviation of `y` from the center at `positions`."""
    return _multiply_blocks(metric.blocks, metric.factors, _stretch_vectors(metric, positions, 1))


def _whiten_offsets(metric: HMCMetric, offsets: Floats) -> Floats:
    return _stretch_vectors(metric, _multiply_blocks(metric.blocks, metric.inverse_factors, offsets), -1)


def _whiten_gradients(metric: HMCMetric, gradients: Floats) -> Floats:
    return _stretch_vectors(metric, _multiply_blocks(metric.blocks, metric.factors.mT, gradients), 1)


def whiten_point(metric: HMCMetric, point: Floats) -> Floats:
    """The position at `point`."""
    return _whiten_offsets(metric, _remove_skew(metric, point) - metric.center)


def adapt_metric(metric: HMCMetric, points: Floats, gradients: Floats) -> HMCMetric:
    """A metric nearer to the posterior, from draws and the log density's gradient at each."""
    sd = metric.width * _get_block_sd(metric)
    pivot, width = np.median(points, axis=0), _SKEW_WIDTH * points.std(axis=0) + 0.01 * sd
    ratios = np.append(metric.width / width, 1.0)[metric.blocks]
    metric = metric._replace(
        width=width,
        factors=metric.factors * ratios[:, :, None],
        inverse_factors=metric.inverse_factors / ratios[:, None, :],
    )
    # The skew that would make the density as steep on one side of the pivot as on the other.
    side, steepness = np.tanh((points - pivot) / width), np.abs(gradients)
    trend = ((side - side.mean(axis=0)) * steepness).mean(axis=0)
    skew = -trend / (side.var(axis=0) * steepness.mean(axis=0) + 1e-9)
    skew = np.sign(skew) * np.clip(np.abs(skew) - _SKEW_SHRINKAGE / np.sqrt(len(points)), 0, _MAX_SKEW)
    skewed_metric = metric._replace(pivot=pivot, skew=skew)
    y = _remove_skew(skewed_metric, points)
    root = np.sqrt(y * y + 1)
    derivative = 1 + skew * y / root
    return _fit_normal(
        skewed_metric, y, gradients * metric.width * derivative + skew / (root**3 * derivative)
    )


def _get_block_sd(metric: HMCMetric) -> Floats:
    """The SD of `y` under the factor alone."""
    return np.sqrt(_multiply_blocks(metric.blocks, metric.factors**2, np.ones(len(metric.center))))


def _remove_skew(metric: HMCMetric, points: Floats) -> Floats:
    shifted, determinant = (points - metric.pivot) / metric.width + metric.skew, 1 - metric.skew**2
    return (shifted - metric.skew * np.sqrt(shifted**2 + determinant)) / determinant


def _fit_normal(metric: HMCMetric, points: Floats, gradients: Floats) -> HMCMetric:
    """The normal nearest in Fisher divergence to the draws, as nutpie finds it.

    Each block's covariance is the geometric mean of the points' covariance and the inverse of the gradients'.
    """
    blocks, (size, block_size) = metric.blocks, (points.shape[1], metric.blocks.shape[1])
    offsets, gradient_offsets = points - points.mean(axis=0), gradients - gradients.mean(axis=0)
    positions = _split_blocks(blocks, _whiten_offsets(metric, offsets))
    forces = _split_blocks(blocks, _whiten_gradients(metric, gradient_offsets))
    previous_draws = _PREVIOUS_METRIC_WEIGHT * size if len(blocks) == 1 else _PREVIOUS_BLOCK_DRAWS
    regularizer = previous_draws * np.eye(block_size)
    force_factors = np.linalg.cholesky(forces @ forces.mT + regularizer)
    values, vectors = np.linalg.eigh(
        force_factors.mT @ (positions @ positions.mT + regularizer) @ force_factors
    )
    roots = metric.factors @ np.linalg.solve(force_factors.mT, vectors * values[:, None] ** 0.25)
    factors = np.linalg.cholesky(roots @ roots.mT)
    inverse_factors = np.linalg.inv(factors)
    # The directions keep their meaning in `y`, and are then stretched by the same rule as the blocks.
    directions = np.linalg.qr(
        _multiply_blocks(blocks, inverse_factors @ metric.factors, metric.directions).T
    )[0]
    metric = metric._replace(factors=factors, inverse_factors=inverse_factors, directions=directions.T.copy())
    position_scatter, force_scatter = (
        ((vectors @ directions) ** 2).sum(axis=0) + previous_draws
        for vectors in (_whiten_offsets(metric, offsets), _whiten_gradients(metric, gradient_offsets))
    )
    metric = metric._replace(stretches=metric.stretches * (position_scatter / force_scatter) ** 0.25)
    shift = apply_factor(metric, _whiten_gradients(metric, gradients.mean(axis=0)))
    return metric._replace(center=points.mean(axis=0) + shift)
