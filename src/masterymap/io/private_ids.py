"""Detection of ids that may be Social Security numbers, which must never reach an output."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from masterymap.numerics.arrays import Booleans

_FORMATTED_SSN = r"[0-9*Xx]{3}[- –][0-9*Xx]{2}[- –][0-9]{4}"
# A student without a Social Security number gets the PEIMS id S########. Recent exports mask five digits.
_PEIMS_SUBSTITUTE = re.compile(r"[Ss][0-9]{8}")
_MASKED_SSN = re.compile(r"[*Xx]{5}[0-9]{4}")
# The Social Security Administration issues no area 000, 666 or 9xx, no group 00 and no serial 0000.
_ISSUABLE_SSN = re.compile(r"(?!000|666|9)[0-9]{3}(?!00)[0-9]{2}(?!0000)[0-9]{4}")
_MIN_ISSUABLE_FRACTION = 0.97
_MIN_DISTINCT_PREFIXES = 5


def contains_private_ids(values: Iterable[str], is_trusted: bool = False) -> bool:
    """Return whether a column of ids holds Social Security numbers or PEIMS ids.

    Nine plain digits count only if nearly all are issuable numbers and their first five digits are spread
    out. Ids that a student information system assigns in sequence fail one of these conditions.

    Args:
        values: The column's distinct values, or a sample of them.
        is_trusted: The header or the `columns` setting identifies the column as another kind of id, so
            only the format `123-45-6789` counts.
    """
    ids = [value for value in values if value]
    if 2 * sum(bool(re.fullmatch(_FORMATTED_SSN, value)) for value in ids) > len(ids):
        return True
    if is_trusted or not ids:
        return False
    masked_count = sum(bool(_MASKED_SSN.fullmatch(value)) for value in ids)
    if 2 * masked_count > len(ids):
        return True
    # A spreadsheet drops the leading zero of an area below 100.
    numbers = [value for value in ids if not _PEIMS_SUBSTITUTE.fullmatch(value)]
    issuable = [value for value in numbers if len(value) >= 7 and _ISSUABLE_SSN.fullmatch(value.zfill(9))]
    if 2 * sum(len(value) == 9 for value in issuable) <= len(numbers):
        return False
    if len(issuable) < _MIN_ISSUABLE_FRACTION * len(numbers):
        return False
    prefix_count = len({value[:-4] for value in issuable})
    has_substitutes = len(numbers) < len(ids)
    return has_substitutes or prefix_count >= max(_MIN_DISTINCT_PREFIXES, min(len(issuable), 200) // 4)


def find_formatted_ssns(ids: pd.Series) -> Booleans:
    """Return a mask of the `ids` that have the format `123-45-6789`."""
    mask = np.zeros(len(ids), dtype=bool)
    candidates = (ids.str.len() == 11).to_numpy(bool)
    if candidates.any():
        mask[candidates] = ids[candidates].str.fullmatch(_FORMATTED_SSN)
    return mask
