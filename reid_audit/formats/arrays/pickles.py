"""Pickles and torch files, told apart by their first bytes, since people use the suffixes for both."""

from functools import cache, partial

from reid_audit.formats.arrays import archives
from reid_audit.formats.arrays.nesting import Node, refused
from reid_audit.formats.arrays.pickle_records import NotPlainPickle, parse
from reid_audit.formats.arrays.pickle_torch import LEGACY_MAGIC, Storages, legacy_file
from reid_audit.formats.arrays.pickle_values import Interpreter
from reid_audit.formats.arrays.refusals import Refusal
from reid_audit.formats.arrays.source import Source

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"x\x01", b"x\x5e", b"x\x9c", b"x\xda")


def contents(source: Source) -> Node:
    if archives.is_zip(source):
        return _torch_zip(source)
    if source.starts_with(*_COMPRESSED):
        return refused(Refusal("is compressed, as by gzip or joblib.dump"))
    return plain_pickle(source.data, source)


def plain_pickle(data: memoryview, source: Source) -> Node:
    try:
        first = parse(data, 0, source)
    except NotPlainPickle as refusal:
        return refused(refusal)
    if isinstance(first.value, int) and first.value == LEGACY_MAGIC:
        value, storages = legacy_file(data, first.end, source)
        return Interpreter(source, storages).node(value)
    if bytes(data[first.end : first.end + 64]).strip():
        cause = "goes on after its first pickle, as when several objects are saved to one open file"
        return refused(Refusal(cause, "Put the objects in one dict and save it once."))
    return Interpreter(source, Storages({})).node(first.value)


def _torch_zip(source: Source) -> Node:
    # Everything lies in one folder, named after the file as it was first saved.
    members = {
        name.partition("/")[2]: cache(partial(archives.member_bytes, source, member))
        for name, member in archives.members(source).items()
    }
    if "data.pkl" not in members:
        raise Refusal("is a zip archive that torch.save did not write", "Give it its real format's suffix.")
    big_endian = "byteorder" in members and bytes(members["byteorder"]()) == b"big"
    by_key = {name.removeprefix("data/"): data for name, data in members.items()}
    value = parse(members["data.pkl"](), 0, source).value
    return Interpreter(source, Storages(by_key, ">" if big_endian else "<")).node(value)
