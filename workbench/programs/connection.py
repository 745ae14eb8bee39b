"""The parent's side of connection.c: receives a program's calls, and reaches into its memory."""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

from workbench.programs.process import ProgramProcess

# The addresses of a call's instructions, innermost first.
Backtrace = tuple[int, ...]

_MAX_WORDS, _MAX_FRAMES, _CHUNK = 16, 32, 4096
_MESSAGE = struct.Struct(f"=64s3Q{_MAX_WORDS}Q{_MAX_FRAMES}Q")
_COMMAND = struct.Struct("=7Q")


class _Command(IntEnum):
    RETURN, READ, WRITE, COPY, PROTECT, CALL, PRINT = range(7)


class Request(NamedTuple):
    """A call that one of the program's threads is waiting in."""

    name: str
    thread: int
    words: tuple[int, ...]
    backtrace: Backtrace


class ProgramEndedError(Exception):
    """The program will send nothing more."""


class Connection:
    """`answer` gives a call's result. Calls nest, since a command may fault or run a callback."""

    def __init__(
        self, channel: socket.socket, process: ProgramProcess, answer: Callable[[Request], int]
    ) -> None:
        self._channel, self.process, self._answer = channel, process, answer

    def serve(self) -> None:
        """Answer calls until a command is done. Raises `ProgramEndedError`."""
        while (request := self.receive()).name:
            self._send(_Command.RETURN, self._answer(request))

    def receive(self) -> Request:
        name, thread, words, frames, *rest = _MESSAGE.unpack(self._bytes(_MESSAGE.size))
        backtrace = tuple(rest[_MAX_WORDS : _MAX_WORDS + frames])
        return Request(name.rstrip(b"\0").decode(), thread, tuple(rest[:words]), backtrace)

    def _bytes(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            # Echoing to a closed pipe raises a ConnectionError too, while the program still runs.
            is_ready = self.process.wait(self._channel.fileno())
            try:
                more = self._channel.recv(size - len(data)) if is_ready else b""
            except ConnectionError:
                more = b""
            if not more:
                raise ProgramEndedError
            data += more
        return data

    def _send(self, command: _Command, *words: int, data: bytes = b"") -> None:
        packed = _COMMAND.pack(command, *words, *[0] * (6 - len(words)))
        try:
            self._channel.sendall(packed + data, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise ProgramEndedError from None

    def _do(self, command: _Command, *words: int, data: bytes = b"") -> None:
        self._send(command, *words, data=data)
        self.serve()

    def read(self, address: int, size: int) -> bytes:
        data = b""
        for start in range(0, size, _CHUNK):
            self._do(_Command.READ, address + start, min(size - start, _CHUNK))
            data += self._bytes(min(size - start, _CHUNK))
        return data

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        """Read values with C's alignment, by `struct`'s codes."""
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def store(self, layout: str, address: int, *values: float) -> None:
        data = struct.pack(layout, *values)
        for start in range(0, len(data), _CHUNK):
            part = data[start : start + _CHUNK]
            self._do(_Command.WRITE, address + start, len(part), data=part)

    def copy(
        self, to: int, source: int, size: int, rows: int = 1, pitches: tuple[int, int] = (0, 0)
    ) -> None:
        """Copy rows of `size` bytes, in any memory."""
        self._do(_Command.COPY, to, source, size, rows, *pitches)

    def protect(self, address: int, size: int, is_accessible: bool) -> None:
        self._do(_Command.PROTECT, address, size, is_accessible)

    def call(self, function: int, *arguments: int) -> None:
        self._do(_Command.CALL, function, *arguments)

    def print(self, descriptor: int, text: str) -> None:
        """Write through the program's own stream, and so in order with what it prints."""
        data = text.encode()
        for start in range(0, len(data), _CHUNK):
            part = data[start : start + _CHUNK]
            self._do(_Command.PRINT, descriptor, len(part), data=part)
