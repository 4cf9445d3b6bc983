"""Recognizes the state's files by their content, and streams them as blocks of records."""

import re
from collections.abc import Iterator

import numpy as np

from masterymap.config.inputs import InputSettings
from masterymap.errors import InputError
from masterymap.io import unsupported_files
from masterymap.io.files import InputSource
from masterymap.io.state.blocks import RecordBlock, build_damaged_block
from masterymap.io.state.buffers import RecordBuffer
from masterymap.io.state.fixed_width import concatenate_fields
from masterymap.io.state.identity import parse_school_year
from masterymap.io.state.interim import is_interim_table, read_interim_blocks
from masterymap.io.state.layouts import (
    FIRST_YEAR,
    INTERIM_YEARS,
    LAST_YEAR,
    LAYOUT_REMEDY,
    RecordLayout,
    get_state_layout,
    parse_file_kind,
    parse_year,
    read_layout,
)
from masterymap.io.state.lines import LineBatch, read_lines
from masterymap.io.state.stages import join_stage_fields
from masterymap.numerics.arrays import Booleans

_MAX_STATE_RECORD_LENGTH = 4000
_MAX_DAMAGED_RECORDS = 100_000
_BLOCK_BYTES = 1 << 24
_HEAD_BYTES = 1 << 16
_RECORD = re.compile(r"\ufeff?(?:[0-9]{4}|INT|[BME]OY)[^,;\t|]{13}.{280}", re.DOTALL)
_EARLY_RESULTS = re.compile(r"[0-9]{8}[A-Za-z]")
_INTERIM_DATE = slice(14, 22)


def are_state_files(sources: list[InputSource], inputs: InputSettings) -> bool:
    """Return whether `sources` are state files, or are read with `inputs.layout`. A mixture is rejected."""
    state = [source for source in sources if inputs.layout or is_state_file(source, inputs.encoding)]
    if state and len(state) < len(sources):
        other = next(source for source in sources if source not in state)
        if unsupported_files.is_summary_export(other.name):
            raise unsupported_files.build_summary_export_error(other.name)
        raise InputError(
            f"is not a STAAR data file, as {state[0].name} is. Leave it out of `responses`.", other.name
        )
    return bool(state)


def is_state_file(source: InputSource, encoding: str = "utf-8") -> bool:
    """Return whether `source`, decoded as `encoding`, starts with STAAR records or an interim's header."""
    head = source.read_head(_HEAD_BYTES)
    if head.startswith((b"PK\x03\x04", b"PAR1", b"%PDF", b"\xd0\xcf")):
        return False
    text = head.decode(encoding, "ignore")
    if _RECORD.match(text.replace("\0", "")) and text[:20].count("\0") >= 9:
        raise InputError("is a STAAR file in UTF-16. Set `encoding: utf-16`.", source.name)
    records = [line for line in text.splitlines()[:20] if _RECORD.match(line) and line.count("  ") > 20]
    if records and _EARLY_RESULTS.match(records[0]):
        raise unsupported_files.build_summary_export_error(source.name)
    return bool(records) or is_interim_table(text)


def read_blocks(source: InputSource, inputs: InputSettings, subject: str | None) -> Iterator[RecordBlock]:
    """Yield every record of `source`. With `subject`, the fields of other subjects are skipped."""
    user_layout = read_layout(inputs.layout) if inputs.layout else None
    if user_layout is None and is_interim_table(
        source.read_head(_HEAD_BYTES).decode(inputs.encoding, "ignore")
    ):
        yield from read_interim_blocks(source, inputs.encoding)
        return
    buffers: dict[RecordLayout, RecordBuffer] = {}
    damaged_lines: list[int] = []
    width = user_layout.length if user_layout else _MAX_STATE_RECORD_LENGTH
    for batch in read_lines(source, width, inputs.encoding):
        unread = np.ones(len(batch.numbers), dtype=bool)
        for layout, mask in (
            [(user_layout, ~batch.damaged)] if user_layout else _group_by_layout(batch, source)
        ):
            if layout not in buffers:
                buffers[layout] = RecordBuffer(layout, subject)
            buffers[layout].add(batch, mask)
            unread &= ~mask
            if buffers[layout].byte_count > _BLOCK_BYTES:
                yield join_stage_fields(buffers.pop(layout).build_block(source))
        damaged_lines += batch.numbers[unread].tolist()
        if len(damaged_lines) > _MAX_DAMAGED_RECORDS:
            message = f"has over {_MAX_DAMAGED_RECORDS:,} damaged records. Use the file as it was downloaded."
            raise InputError(message, source.name, damaged_lines[0])
    yield from (join_stage_fields(one.build_block(source)) for one in buffers.values() if one.byte_count)
    if damaged_lines:
        yield build_damaged_block(source, np.array(damaged_lines))


def _group_by_layout(batch: LineBatch, source: InputSource) -> Iterator[tuple[RecordLayout, Booleans]]:
    """Yield each layout of `batch` once, with a mask of its lines."""
    codes = concatenate_fields([batch.chars[:, :4]]).view(np.uint32)[:, 0]
    masks: dict[RecordLayout, Booleans] = {}
    remaining = ~batch.damaged
    while remaining.any():
        row = int(remaining.argmax())
        mask = remaining & (codes == codes[row]) & (batch.lengths == batch.lengths[row])
        remaining = remaining & ~mask
        start = batch.chars[row, : _INTERIM_DATE.stop].tobytes().decode("ascii", "replace")
        if layout := _resolve_layout(start, int(batch.lengths[row]), source.name, int(batch.numbers[row])):
            masks[layout] = masks.get(layout, False) | mask
    yield from masks.items()


def _resolve_layout(start: str, length: int, name: str, line: int) -> RecordLayout | None:
    """Return the layout of a record that begins with `start`, or None if it is not a state record.

    Where no layout is built in for the record's year, one of the same `length` is a candidate, which the scan
    then verifies against the records' contents.
    """
    code = start[:4]
    kind, year = parse_file_kind(code), parse_year(code)
    if kind is None:
        return None
    if kind == "interim":
        year = parse_school_year(start[_INTERIM_DATE])
        layouts = [get_state_layout(kind, known) for known in INTERIM_YEARS]
        layouts = [one for one in layouts if (one.fits_length(length) if length else one.year == year)]
        if not layouts:
            raise InputError(
                f"the record has {f'{length:,} characters' if length else 'lost its padding'}, and fits none "
                f"of the built-in interim layouts (2022-23, 2023-24 and 2025-26). {LAYOUT_REMEDY}",
                name,
                line,
            )
        return layouts[0]
    unsupported_files.reject_other_test(code, year, name)
    if FIRST_YEAR <= year <= LAST_YEAR:
        return get_state_layout(kind, year)
    latest = get_state_layout(kind, LAST_YEAR)
    if year < FIRST_YEAR or not latest.fits_length(length):
        reason = "" if year < FIRST_YEAR else f", of which the last has {latest.length:,} characters a record"
        raise InputError(
            f"the record is dated {code}, and does not fit the built-in layouts of {FIRST_YEAR} to "
            f"{LAST_YEAR}{reason}. {LAYOUT_REMEDY}",
            name,
            line,
        )
    return latest
