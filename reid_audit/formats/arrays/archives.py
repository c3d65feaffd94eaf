"""Members of a zip file, mapped in place when they are stored uncompressed."""

import struct
import zipfile
import zlib

from reid_audit.formats.arrays.refusals import Refusal, damaged, truncated
from reid_audit.formats.arrays.source import Source, take

_LOCAL_HEADER = struct.Struct("<4s22xHH")
# Deflate spends at most this much on tables and block headers before the first bytes come out.
_DEFLATE_SLACK = 1 << 16


def is_zip(source: Source) -> bool:
    return source.starts_with(b"PK")


def members(source: Source) -> dict[str, zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return {member.filename: member for member in archive.infolist() if not member.is_dir()}
    except zipfile.BadZipFile:
        raise truncated("the index at the end of the archive is missing or damaged") from None


def member_bytes(source: Source, member: zipfile.ZipInfo, first: int | None = None) -> memoryview:
    """The member's bytes. With `first`, only that many need be unpacked."""
    header = take(source.data, member.header_offset, _LOCAL_HEADER.size)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(header)
    if magic != b"PK\x03\x04":
        raise damaged("the archive's index points at no member")
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal("is encrypted, or compressed by a method other than deflate")
    start = member.header_offset + len(header) + name_length + extra_length
    data = take(source.data, start, member.compress_size)
    if member.compress_type == zipfile.ZIP_STORED:
        return data
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    if first is not None:
        return memoryview(inflater.decompress(data[: first + _DEFLATE_SLACK], first))
    source.reserve([member.file_size])
    inflated = inflater.decompress(data, member.file_size + 1)
    if zlib.crc32(inflated) != member.CRC:
        raise damaged("its checksum does not match")
    return memoryview(inflated)
