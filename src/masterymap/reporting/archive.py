"""A zip archive in one pass, compressed by ISA-L.

`zipfile` is tied to zlib, which would take most of the time of zipped reports. The record layouts are those
of PKWARE's APPNOTE.TXT, section 4.3.
"""

import struct
from collections.abc import Iterable, Iterator

lazy from isal import isal_zlib

# Version needed, flags (UTF-8 names), method (deflate), time, date (1980-01-01), CRC, sizes, name length.
_MEMBER_FIELDS = struct.Struct("<5H3IH")
_MEMBER_CONSTANTS = (0x800, 8, 0, 33)
_DEFLATE_VERSION, _ZIP64_VERSION = 20, 45
_UNIX_VERSION = 3 << 8 | _ZIP64_VERSION
_OWNER_ONLY_ATTRIBUTES = 0o100600 << 16
# A field with its largest value refers to a Zip64 record.
_MAX_COUNT, _MAX_OFFSET = 0xFFFF, 0xFFFFFFFF


def encode_zip(members: Iterable[tuple[str, bytes]], offset: int = 0) -> Iterator[bytes]:
    """Yield the archive of `members`, pairs of a name and a content under 4 GiB, in chunks.

    `offset` is the position of the first chunk in its file.
    """
    entries = []
    for name, content in members:
        encoded_name, data = name.encode(), isal_zlib.compress(content, level=0, wbits=-15)
        version = _ZIP64_VERSION if offset >= _MAX_OFFSET else _DEFLATE_VERSION
        fields = _MEMBER_FIELDS.pack(
            version, *_MEMBER_CONSTANTS, isal_zlib.crc32(content), len(data), len(content), len(encoded_name)
        )
        entries.append(_encode_directory_entry(fields, encoded_name, offset))
        yield (member := b"".join((b"PK\3\4", fields, b"\0\0", encoded_name, data)))
        offset += len(member)
    yield (directory := b"".join(entries))
    yield _encode_end_records(len(entries), len(directory), offset)


def _encode_directory_entry(fields: bytes, name: bytes, offset: int) -> bytes:
    extra = struct.pack("<2HQ", 1, 8, offset) if offset >= _MAX_OFFSET else b""
    tail = struct.pack("<4H2I", len(extra), 0, 0, 0, _OWNER_ONLY_ATTRIBUTES, min(offset, _MAX_OFFSET))
    return b"".join((b"PK\1\2", _UNIX_VERSION.to_bytes(2, "little"), fields, tail, name, extra))


def _encode_end_records(count: int, size: int, offset: int) -> bytes:
    """`size` and `offset` are those of the central directory, which has `count` entries."""
    zip64 = b""
    if count >= _MAX_COUNT or offset >= _MAX_OFFSET:
        zip64 = struct.pack(
            "<4sQ2H2I4Q", b"PK\6\6", 44, _UNIX_VERSION, _ZIP64_VERSION, 0, 0, count, count, size, offset
        )
        zip64 += struct.pack("<4sIQI", b"PK\6\7", 0, offset + size, 1)
    count, offset = min(count, _MAX_COUNT), min(offset, _MAX_OFFSET)
    return zip64 + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, size, offset, 0)
