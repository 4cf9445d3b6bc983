"""Every student's answers as small integer codes, so that each kind of answer is described once."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from masterymap.paths import AssessmentPaths


class AnswerKind(NamedTuple):
    """One way in which an item was answered."""

    item: str
    points: float
    possible: float
    option: str | None = None
    """The wrong option that was chosen, or "" for left blank."""
    essay: bool = False


@dataclass(frozen=True)
class AnswerCodes:
    """`codes[student, item]` indexes `kinds`, whose first entry stands for not presented."""

    codes: np.ndarray
    kinds: list[AnswerKind | None]

    @cached_property
    def earned(self) -> np.ndarray:
        """The points of each kind."""
        return np.array([kind.points if kind else 0 for kind in self.kinds], float)

    @cached_property
    def possible(self) -> np.ndarray:
        """The points possible of each kind."""
        return np.array([kind.possible if kind else 0 for kind in self.kinds], float)

    @cached_property
    def answered(self) -> np.ndarray:
        """True for each kind that is neither a blank nor an item that was not presented."""
        return np.array([kind is not None and kind.option != "" for kind in self.kinds])

    def sum_points(self, items: np.ndarray | list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return every student's points earned and possible on the item indices `items`."""
        earned, possible = np.zeros((2, len(self.codes)))
        for item in items:
            codes = self.codes[:, item].astype(np.intp)
            earned += self.earned.take(codes)
            possible += self.possible.take(codes)
        return earned, possible


def read_answer_codes(paths: AssessmentPaths, items: pd.DataFrame, student_count: int) -> AnswerCodes:
    """Read the clean stage's answers, one item at a time.

    Args:
        paths: The assessment's result files.
        items: `clean/items.parquet`, indexed by item id.
        student_count: The number of rows in each file.
    """
    responses, credit, blanks = map(pq.ParquetFile, (paths.responses, paths.credit, paths.blanks))
    options = pq.ParquetFile(paths.options, read_dictionary=pq.read_schema(paths.options).names)
    with_credit, with_options, with_blanks = (set(f.schema_arrow.names) for f in (credit, options, blanks))
    codes = np.zeros((student_count, len(items)), np.uint16, order="F")
    kinds: list[AnswerKind | None] = [None]
    for index, (item, about) in enumerate(items.to_dict("index").items()):
        points = read_column(responses, item).cast(pa.int16()).fill_null(-1).to_numpy()
        presented = points >= 0
        if item in with_credit:
            exact = read_column(credit, item).fill_null(0).to_numpy()
            scores, points = np.unique(np.nan_to_num(exact).round(2), return_inverse=True)
        else:
            scores = np.arange(int(about["points"]) + 1)
        no_credit = AnswerKind(item, 0, round_points(about["max_score"]), essay=bool(about["essay"]))
        # Among the item's own kinds, which start at `first_code`.
        code, first_code = points, len(kinds)
        kinds += [no_credit._replace(points=round_points(score)) for score in scores.tolist()]
        # Where an item is not multiple choice, an export's option is only a placeholder.
        if item in with_options and about["multiple_choice"]:
            letter, letters = _encode_options(read_column(options, item))
            has_no_credit = points == (0 if scores[0] == 0 else -1)
            code = code + (has_no_credit & (letter >= 0)) * (letter + len(scores))
            kinds += [no_credit._replace(option=option) for option in letters]
        if item in with_blanks:
            is_blank = read_column(blanks, item).fill_null(False).to_numpy()
            code = code + is_blank * (len(kinds) - first_code - code)
            kinds.append(no_credit._replace(option=""))
        if len(kinds) > np.iinfo(codes.dtype).max:
            codes = codes.astype(np.uint32)
        codes[:, index] = (code.astype(codes.dtype) + first_code) * presented
    return AnswerCodes(codes, kinds)


def _encode_options(chosen: pa.ChunkedArray) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the sorted distinct options of `chosen`, or -1, and those options."""
    encoded = chosen.combine_chunks().dictionary_encode()
    texts = [*encoded.dictionary.cast(pa.string()).to_pylist(), None]
    indices = encoded.indices.cast(pa.int32()).fill_null(len(texts) - 1).to_numpy()
    letters = sorted(filter(None, compress(texts, np.bincount(indices))))
    ranks = {letter: rank for rank, letter in enumerate(letters)}
    return np.array([ranks.get(text, -1) for text in texts], np.int32).take(indices), letters


def read_column(file: pq.ParquetFile, name: str) -> pa.ChunkedArray:
    """Read the column `name` on the calling thread."""
    return file.read([name], use_threads=False).column(name)


def round_points(points: float) -> float:
    """Return `points` as it is printed: an integer where it is whole, and otherwise with two decimals."""
    rounded = round(points, 2)
    return int(rounded) if rounded == int(rounded) else rounded
