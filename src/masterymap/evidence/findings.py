"""What all checks share: error isolation, seeding, and corrections for multiple tests."""

import logging
import zlib
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from masterymap.errors import format_traceback
from masterymap.numerics.arrays import Floats
from masterymap.schemas.evidence import SkippedCheck

FAMILYWISE_ERROR_RATE = 0.05
"""The probability that a family of tests, such as that of all item pairs, flags anything without a cause."""

_log = logging.getLogger(__name__)


class NotComputableError(Exception):
    """A check does not apply to the data. The message is a sentence for the technical report."""


def run_check[Result](check: Callable[[], Result]) -> Result | SkippedCheck:
    """The result of `check`, or the reason that it has none."""
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return check()
    except NotComputableError as error:
        return SkippedCheck(reason=str(error))
    except Exception as error:
        # Scores do not depend on any check, so an exception here must not stop their publication.
        _log.error("A check of the model failed.\n%s", format_traceback(error))
        name = type(error).__name__
        return SkippedCheck(
            reason=f"A fault in masterymap ({name}) stopped this check. The stage's log has it."
        )


def create_generator(seed: int, stream_name: str) -> np.random.Generator:
    """A random stream of `seed` for each `stream_name`, so that no check depends on which others ran."""
    return np.random.default_rng([seed, zlib.crc32(stream_name.encode())])


def compute_two_sided_p(z: Floats) -> Floats:
    return 2 * ndtr(-np.abs(z))


def adjust_holm(p: Floats) -> Floats:
    """Holm-adjusted p-values in the shape of `p`. NaN marks a test that was not made, and is preserved."""
    tested = np.isfinite(p)
    values = p[tested]
    order = np.argsort(values, kind="stable")
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    adjusted = np.full(p.shape, np.nan)
    adjusted[tested] = np.minimum(values, 1)
    return adjusted


def compute_efficient_z(scores: Floats, nuisance_scores: Floats) -> Floats:
    """The score test's z for each column of `scores`, with the nuisance parameters projected out.

    Both arrays have a row per student. A column that `nuisance_scores` spans gets NaN.
    """
    efficient = scores - nuisance_scores @ np.linalg.lstsq(nuisance_scores, scores, rcond=1e-5)[0]
    norm = np.linalg.norm(efficient, axis=0)
    return efficient.sum(axis=0) / np.where(norm > 1e-3 * np.linalg.norm(scores, axis=0), norm, np.nan)
