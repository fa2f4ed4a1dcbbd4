"""A key, its settings, and a message in progress."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import threading
from typing import TYPE_CHECKING, Iterable, NamedTuple, TypedDict

from . import _native
from ._errors import Error, error_for, invalid
from ._memory import Engine, Handle, Owner, borrow, key_fields, text, unsigned

if TYPE_CHECKING:
    from typing_extensions import Buffer

_MESSAGE_FAILURES = {errno.EBADMSG: "the message is not authentic", errno.EILSEQ: "bad padding, or a partial block"}


class Settings(TypedDict, total=False):
    """The keyword arguments of `open_stream` that every call passes on."""

    key: Buffer | None
    key_name: str | None
    sbox: str | None
    section: int | None
    pad: bool
    offset: int
    tag_size: int
    engine: Engine


class Message(NamedTuple):
    """One whole message of a batch."""

    data: Buffer
    iv: Buffer = b""
    aad: Buffer = b""


def open_stream(
    connection: Handle,
    algorithm: str,
    iv: Buffer | None,
    flags: int,
    *,
    key: Buffer | None = None,
    key_name: str | None = None,
    sbox: str | None = None,
    section: int | None = None,
    pad: bool = True,
    offset: int = 0,
    tag_size: int = 0,
    engine: Engine = "auto",
) -> Stream:
    with key_fields(key, key_name, engine) as fields, borrow(iv) as iv_view:
        options = _native.Options(
            algorithm=text(algorithm),
            flags=flags | (0 if pad else _native.NO_PAD) | (_native.NO_REKEY if section == 0 else 0),
            iv=iv_view.address,
            iv_size=iv_view.size,
            sbox=text(sbox),
            section=unsigned("section", section or 0),
            offset=unsigned("offset", offset),
            tag_size=unsigned("tag_size", tag_size),
            **fields,
        )
        return Stream(Handle("stream_new", connection, ctypes.byref(options), free="stream_free", needs=connection))


class Stream(Owner):
    """Made by `Connection.stream`. A message may be cut anywhere: the bytes come out the same."""

    def __init__(self, handle: Handle) -> None:
        self._held = handle
        self._turn = threading.Lock()
        info = _native.StreamInfo()
        _native.call("stream_describe", handle, ctypes.byref(info))
        self.block_size: int = info.block_size
        self.iv_size: int = info.iv_size
        self.tag_size: int = info.tag_size
        self.is_mac = bool(info.is_mac)

    def restart(self, iv: Buffer = b"") -> None:
        """Drops the message in progress and starts another. Never use an IV twice under one key."""
        self._give("restart", iv)

    def aad(self, data: Buffer) -> None:
        """Adds to MGM's associated data, before any text."""
        self._give("aad", data)

    def update(self, data: Buffer) -> bytes:
        """Bytes that may belong to a partial block, padding or a tag are held back for the next call."""
        return self._to_bytes("update", data)

    def finish(self, data: Buffer = b"") -> bytes:
        """The last piece, or the whole message. A tag follows the ciphertext."""
        return self._to_bytes("finish", data)

    def update_into(self, data: Buffer, out: Buffer) -> int:
        """Like `update`, but returns the size of the output. If both buffers lie in slots, nothing is copied.

        `out` starts where `data` does, or lies apart from it. It has `MARGIN` bytes to spare, unless the mode's
        output is always as long as its input.
        """
        return self._into("update", data, out)

    def finish_into(self, data: Buffer, out: Buffer) -> int:
        """Like `finish`, with the buffers of `update_into`."""
        return self._into("finish", data, out)

    def batch(self, messages: Iterable[Message]) -> list[bytes | Error]:
        """Many whole messages in few round trips. One with a bad tag or padding gives its exception as its result."""
        with contextlib.ExitStack() as stack:
            outputs, rows = [], []
            for message in messages:
                data, iv, aad = (stack.enter_context(borrow(part)) for part in message)
                outputs.append(ctypes.create_string_buffer(self._room_for(data.size)))
                out = ctypes.addressof(outputs[-1])
                rows.append(_native.Message(iv.address, iv.size, aad.address, aad.size, data.address, data.size, out))
            table = (_native.Message * len(rows))(*rows)
            with self._turn:
                result = _native.function("batch")(self._handle, table, len(table))
            if not any(row.result == result and -result in _MESSAGE_FAILURES for row in table):
                _native.check(result)
        return [_outcome(row.result, output) for row, output in zip(table, outputs)]

    def copy(self) -> Stream:
        """A stream that goes on from the same place."""
        with self._turn:
            handle = self._handle
            return Stream(Handle("stream_clone", handle, free="stream_free", needs=handle.needs))

    def _give(self, name: str, data: Buffer) -> None:
        with borrow(data) as view, self._turn:
            _native.call(name, self._handle, view.address, view.size)

    def _room_for(self, size: int) -> int:
        if self.is_mac:
            return _native.MARGIN
        return size if self.block_size == 1 and self.tag_size == 0 else size + _native.MARGIN

    def _into(self, name: str, data: Buffer, out: Buffer) -> int:
        size = ctypes.c_size_t()
        with borrow(data) as source, borrow(out, writable=True) as target, self._turn:
            room = self._room_for(source.size)
            if target.size < room:
                raise invalid(f"the output needs room for {room} bytes, and has {target.size}")
            shift = (target.address or 0) - (source.address or 0)
            if source.size and shift and -room < shift < source.size:
                raise invalid("the output overlaps the input without starting where it does")
            _native.call(name, self._handle, source.address, source.size, target.address, ctypes.byref(size))
        return size.value

    def _to_bytes(self, name: str, data: Buffer) -> bytes:
        out = bytearray(self._room_for(memoryview(data).nbytes))
        return bytes(memoryview(out)[: self._into(name, data, out)])


def _outcome(result: int, output: Buffer) -> bytes | Error:
    return bytes(memoryview(output)[:result]) if result >= 0 else error_for(-result, _MESSAGE_FAILURES[-result])
