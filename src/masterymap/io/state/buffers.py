"""Collects the used fields of fixed-width records until there are enough to decode together."""

import unicodedata

import numpy as np

from masterymap.io import headers
from masterymap.io.files import InputSource
from masterymap.io.state.blocks import RecordBlock
from masterymap.io.state.fixed_width import SPACE, Chars, concatenate_fields, encode_texts, pad_field
from masterymap.io.state.layouts import RecordLayout
from masterymap.io.state.lines import FILLER, LineBatch
from masterymap.numerics.arrays import Booleans, Integers

# The fields whose non-ASCII characters are kept. In any other field they become question marks.
_TEXT_FIELD_SUFFIXES = ("_name", "_id", "_number")


class RecordBuffer:
    """Records of one layout, reduced to the few hundred bytes of each that are used."""

    def __init__(self, layout: RecordLayout, subject: str | None) -> None:
        """With a `subject` that `layout` has, the fields of its other subjects are skipped."""
        self.byte_count = 0
        self._layout = layout
        self._prefixes = [f"{subject}_"] if f"{subject}_" in layout.prefixes else layout.prefixes
        skipped = tuple(prefix for prefix in layout.prefixes if prefix and prefix not in self._prefixes)
        # The PEIMS id is read only to verify that no id in use is a copy of it.
        self._spans = {
            name: span
            for name, span in sorted(layout.fields.items(), key=lambda pair: pair[1].start)
            if not name.startswith((*skipped, "end_of_record"))
            and (name == "peims_id" or not headers.is_private(name))
        }
        self._runs: list[slice] = []
        for span in self._spans.values():
            is_adjacent = bool(self._runs) and self._runs[-1].stop == span.start
            self._runs.append(slice(self._runs.pop().start, span.stop) if is_adjacent else span)
        self._parts: list[Chars] = []
        self._line_numbers: list[Integers] = []
        self._texts: dict[str, dict[int, str]] = {
            name: {} for name in self._spans if name.endswith(_TEXT_FIELD_SUFFIXES)
        }

    def add(self, batch: LineBatch, mask: Booleans) -> None:
        """Copy the lines of `batch` that `mask` selects."""
        width = max(run.stop for run in self._runs)
        chars = batch.chars if batch.chars.shape[1] >= width else pad_field(batch.chars, width)
        part = concatenate_fields([chars[:, run] for run in self._runs])
        if batch.texts:
            part[part > 127] = ord("?")
        for row, line in batch.texts.items():
            for name, texts in self._texts.items() if mask[row] else ():
                if not (text := line[self._spans[name]]).isascii() or FILLER in text:
                    texts[int(batch.numbers[row])] = unicodedata.normalize("NFKC", text.replace(FILLER, ""))
        self._parts.append(part if mask.all() else part[mask])
        self._line_numbers.append(batch.numbers[mask])
        self.byte_count += self._parts[-1].size

    def build_block(self, source: InputSource) -> RecordBlock:
        """Return the buffered records of `source`."""
        chars, line_numbers = np.concatenate(self._parts), np.concatenate(self._line_numbers)
        fields, start = {}, 0
        for name, span in self._spans.items():
            fields[name] = chars[:, start : (start := start + span.stop - span.start)]
            if texts := self._texts.get(name):
                encoded, rows = encode_texts(list(texts.values())), np.searchsorted(line_numbers, list(texts))
                fields[name] = pad_field(fields[name], encoded.shape[1])
                fields[name][rows] = SPACE
                fields[name][rows, : encoded.shape[1]] = encoded
        layout = self._layout
        return RecordBlock(source, layout.kind, line_numbers, fields, self._prefixes, layout_year=layout.year)
