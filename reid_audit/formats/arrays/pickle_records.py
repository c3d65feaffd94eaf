"""Parses a pickle into plain records. Nothing is imported, called or hashed, and no array is copied.

The standard unpickler is not safe, even with `find_class` replaced: it allocates whatever a length or memo
index asks for, hashing a deeply nested key overflows its stack, and it must load all data to list the keys.
"""

import codecs
import pickle
import re
import struct
from dataclasses import dataclass, field
from typing import Any

from reid_audit.formats.arrays.refusals import Refusal, damaged, truncated
from reid_audit.formats.arrays.source import Source, take


@dataclass(slots=True, eq=False)
class Name:
    """A class or function that the pickle names."""

    dotted: str


@dataclass(slots=True, eq=False)
class Call:
    """A call that the pickle asks for, and what it would then put into the result."""

    function: Any
    arguments: Any
    state: Any = None
    items: list[Any] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Dict:
    """Keys and values, alternating."""

    items: list[Any]


@dataclass(slots=True, eq=False)
class Reference:
    """A persistent id, which is how torch points at a storage."""

    key: Any


@dataclass(slots=True, eq=False)
class LongText:
    """Left undecoded, because protocol 2 writes the bytes of arrays as text."""

    utf8: memoryview


@dataclass(slots=True, eq=False)
class Floats:
    """A run of list items: BINFLOAT opcodes, and any FRAME among them, 9 bytes each."""

    data: memoryview


@dataclass(slots=True)
class Parsed:
    value: Any
    end: int
    references: list[Reference]


class NotPlainPickle(Refusal):
    """An undamaged file that cannot be parsed to its end."""


_LONG_TEXT = 1024
_FLOAT_RUN = re.compile(rb"(?:[G\x95].{8})++(?=e)", re.DOTALL)
_LINE = re.compile(rb"[^\n]*+\n")
_U1, _U2, _U4, _U8, _I4, _F8 = (struct.Struct(code) for code in ("B", "<H", "<I", "<Q", "<i", ">d"))
_NUMBERS = {pickle.BININT1[0]: _U1, pickle.BININT2[0]: _U2, pickle.BININT[0]: _I4, pickle.BINFLOAT[0]: _F8}
_CONSTANTS = {
    pickle.NONE[0]: None,
    pickle.NEWTRUE[0]: True,
    pickle.NEWFALSE[0]: False,
    pickle.EMPTY_TUPLE[0]: (),
}


def _text(data: memoryview) -> str | LongText:
    return LongText(data) if len(data) > _LONG_TEXT else str(data, "utf-8", "surrogatepass")


def _integer(data: memoryview) -> int:
    return int.from_bytes(data, "little", signed=True)


# Opcodes followed by a length and that many bytes. Python 2's strings are bytes.
_COUNTED: dict[int, tuple[struct.Struct, Any]] = {
    pickle.SHORT_BINUNICODE[0]: (_U1, _text),
    pickle.BINUNICODE[0]: (_U4, _text),
    pickle.BINUNICODE8[0]: (_U8, _text),
    pickle.SHORT_BINBYTES[0]: (_U1, memoryview),
    pickle.BINBYTES[0]: (_U4, memoryview),
    pickle.BINBYTES8[0]: (_U8, memoryview),
    pickle.BYTEARRAY8[0]: (_U8, memoryview),
    pickle.SHORT_BINSTRING[0]: (_U1, memoryview),
    pickle.BINSTRING[0]: (_U4, memoryview),
    pickle.LONG1[0]: (_U1, _integer),
    pickle.LONG4[0]: (_U4, _integer),
}
# Protocol 0's opcodes, followed by a line.
_LINED: dict[bytes, Any] = {
    pickle.INT: lambda line: line == b"01" if line in (b"00", b"01") else int(line),
    pickle.LONG: lambda line: int(line.removesuffix(b"L")),
    pickle.FLOAT: float,
    pickle.UNICODE: lambda line: line.decode("raw-unicode-escape"),
    pickle.STRING: lambda line: memoryview(codecs.decode(line[1:-1], "unicode-escape").encode("latin-1")),
}
_PUTS = {pickle.BINPUT[0]: _U1, pickle.LONG_BINPUT[0]: _U4}
_GETS = {pickle.BINGET[0]: _U1, pickle.LONG_BINGET[0]: _U4}
_TUPLES = {pickle.TUPLE1[0]: 1, pickle.TUPLE2[0]: 2, pickle.TUPLE3[0]: 3}
_MEMOIZE, _STOP = pickle.MEMOIZE[0], pickle.STOP[0]


def parse(data: memoryview, start: int, source: Source) -> Parsed:
    parser = _Parser(data)
    try:
        return parser.run(start, source)
    except (IndexError, struct.error, KeyError, AttributeError) as error:
        if parser.position >= len(data) or isinstance(error, struct.error):
            raise truncated("the pickle stops before its end") from None
        raise damaged(f"the pickle makes no sense at byte {parser.position:,}") from None


def text_of(value: object) -> str:
    """A short string, from Python 3 or 2."""
    if isinstance(value, str):
        return value
    if isinstance(value, memoryview) and len(value) <= _LONG_TEXT:
        return str(value, "latin-1")
    raise damaged("the pickle has something else where a name belongs")


class _Parser:
    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.position = 0
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.references: list[Reference] = []

    def run(self, position: int, source: Source) -> Parsed:
        """The commonest opcodes are handled here, on local variables, for speed."""
        data, stack, memo = self.data, self.stack, self.memo
        steps = 0
        try:
            for steps in range(1, source.steps_left + 2):  # noqa: B007
                code = data[position]
                position += 1
                if code == _MEMOIZE:
                    memo[len(memo)] = stack[-1]
                elif layout := _PUTS.get(code):
                    memo[layout.unpack_from(data, position)[0]] = stack[-1]
                    position += layout.size
                elif layout := _NUMBERS.get(code):
                    stack.append(layout.unpack_from(data, position)[0])
                    position += layout.size
                elif layout := _GETS.get(code):
                    stack.append(memo[layout.unpack_from(data, position)[0]])
                    position += layout.size
                elif count := _TUPLES.get(code):
                    stack[-count:] = [tuple(stack[-count:])]
                elif code in _COUNTED:
                    layout, convert = _COUNTED[code]
                    (length,) = layout.unpack_from(data, position)
                    stack.append(convert(take(data, position + layout.size, length)))
                    position += layout.size + length
                elif code in _CONSTANTS:
                    stack.append(_CONSTANTS[code])
                elif code == _STOP:
                    break
                else:
                    self.position = position
                    self._apply(code.to_bytes())
                    position = self.position
        finally:
            self.position = position
            source.spend(steps)
        if len(stack) != 1 or self.marks:
            raise damaged("the pickle ends in the middle of an object")
        return Parsed(stack[0], position, self.references)

    def _apply(self, code: bytes) -> None:
        stack = self.stack
        match code:
            case pickle.MARK:
                self.marks.append(len(stack))
                if run := _FLOAT_RUN.match(self.data, self.position):
                    stack.append(Floats(self.data[self.position : run.end()]))
                    self.position = run.end()
            case pickle.TUPLE:
                stack.append(tuple(self._marked()))
            case pickle.REDUCE | pickle.NEWOBJ:
                arguments = stack.pop()
                stack[-1] = Call(stack[-1], arguments)
            case pickle.BUILD:
                state = stack.pop()
                stack[-1].state = state
            case pickle.BINPERSID:
                stack[-1] = Reference(stack[-1])
                self.references.append(stack[-1])
            case pickle.EMPTY_LIST | pickle.EMPTY_SET:
                stack.append([])
            case pickle.EMPTY_DICT:
                stack.append(Dict([]))
            case pickle.APPENDS | pickle.SETITEMS | pickle.ADDITEMS:
                self._extend(self._marked())
            case pickle.APPEND:
                self._extend([stack.pop()])
            case pickle.SETITEM:
                self._extend([stack.pop(-2), stack.pop()])
            case pickle.LIST | pickle.FROZENSET:
                stack.append(self._marked())
            case pickle.DICT:
                stack.append(Dict(self._marked()))
            case pickle.GLOBAL:
                self._push_name(self._line().decode(), self._line().decode())
            case pickle.STACK_GLOBAL:
                self._push_name(text_of(stack.pop(-2)), text_of(stack.pop()))
            case pickle.NEWOBJ_EX:
                stack[-3:] = [Call(stack[-3], stack[-2])]
            case pickle.INST:
                self._push_name(self._line().decode(), self._line().decode())
                stack.append(Call(stack.pop(), tuple(self._marked())))
            case pickle.OBJ:
                items = self._marked()
                stack.append(Call(items[0], tuple(items[1:])))
            case pickle.PROTO:
                self.position += 1
            case pickle.FRAME:
                self.position += 8
            case pickle.PUT:
                self.memo[int(self._line()[:12])] = stack[-1]
            case pickle.GET:
                stack.append(self.memo[int(self._line()[:12])])
            case pickle.POP:
                stack.pop()
            case pickle.POP_MARK:
                self._marked()
            case pickle.NEXT_BUFFER:
                raise NotPlainPickle("was pickled with its arrays kept outside the file")
            case _:
                stack.append(_LINED[code](self._line()))

    def _marked(self) -> list[Any]:
        start = self.marks.pop()
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def _extend(self, items: list[Any]) -> None:
        target = self.stack[-1]
        (target if isinstance(target, list) else target.items).extend(items)

    def _line(self) -> bytes:
        line = _LINE.match(self.data, self.position)
        if line is None:
            raise truncated("the pickle stops before its end")
        start, self.position = self.position, line.end()
        return bytes(self.data[start : self.position - 1])

    def _push_name(self, module: str, name: str) -> None:
        if name == "NumpyArrayWrapper":
            raise NotPlainPickle("was written by joblib.dump, which puts raw arrays between pickle opcodes")
        self.stack.append(Name(f"{module:.100}.{name:.100}"))
