"""A user's program as a child process, whose output is collected while we wait for it."""

from __future__ import annotations

import codecs
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from workbench.errors import DeviceError
from workbench.support import interrupts

MAX_KEPT_BYTES = 64 << 20
# More would make a notebook's page unusable.
MAX_NOTEBOOK_BYTES = 1 << 20
MAX_STACK_BYTES = 512 << 20


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The keywords of `wb.run`, once they are checked."""

    args: Sequence[str]
    stdin: bytes | IO[Any]
    kept_stdin: str | None
    check: bool
    echo: bool
    record_bytes: int
    timeout: float | None


@contextmanager
def time_limit(seconds: float | None) -> Iterator[threading.Event]:
    """Interrupt the block when the time is up. The event tells that from a user's interrupt."""
    is_up = threading.Event()
    if seconds is None:
        yield is_up
        return
    timer = threading.Timer(seconds, is_up.set)
    timer.start()
    try:
        with interrupts.stopped_by(is_up):
            yield is_up
    finally:
        timer.cancel()


class Output:
    """Standard output or standard error, by its `name` in `sys`."""

    def __init__(self, name: str, echo: bool) -> None:
        self.name, self._echo = name, echo
        self._kept, self._total = bytearray(), 0
        self._checksum = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def add(self, data: bytes) -> None:
        self._kept += data[: MAX_KEPT_BYTES - len(self._kept)]
        self._total += len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        if not self._echo:
            return
        stream = getattr(sys, self.name)
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(data)
            stream.flush()
        elif self._total <= MAX_NOTEBOOK_BYTES:
            stream.write(self._decoder.decode(data))
        else:
            stream.write(f"\n(The rest is not shown. It is in the run's {self.name}.)\n")
            self._echo = False

    @property
    def is_in_a_line(self) -> bool:
        """Whether what was echoed ends without a line break."""
        return self._echo and bool(self._kept) and not self._kept.endswith(b"\n")

    @property
    def text(self) -> str:
        """Two outputs that differ have different texts, even if they are binary or are cut."""
        text = self._kept.decode(errors="backslashreplace")
        if self._total == len(self._kept):
            return text
        return f"{text}\n(The rest is not kept. The CRC-32 of all is {self._checksum:08x}.)\n"

    @property
    def warnings(self) -> list[str]:
        if self._total == len(self._kept):
            return []
        return [
            f"Only the first {len(self._kept):,} of {self._total:,} bytes of {self.name} are kept."
        ]


class ProgramProcess:
    """It starts at once, and ends with its own children when the `with` block does."""

    def __init__(
        self,
        executable: Path,
        name: str,
        options: RunOptions,
        environment: Mapping[str, str],
        descriptors: Sequence[int] = (),
    ) -> None:
        self.stdout, self.stderr = Output("stdout", options.echo), Output("stderr", options.echo)
        with ExitStack() as stack:
            if isinstance(stdin := options.stdin, bytes):
                data, stdin = stdin, stack.enter_context(tempfile.TemporaryFile())
                stdin.write(data)
                stdin.seek(0)
            try:
                self._process = subprocess.Popen(
                    [name, *options.args],
                    executable=executable,
                    stdin=stdin,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env={**os.environ, **environment},
                    pass_fds=descriptors,
                    # Ctrl-C is for this process, which then ends the program.
                    start_new_session=True,
                )
            except OSError as error:
                raise DeviceError(
                    f"The program could not be started: {error.strerror}. If the temporary folder "
                    "forbids running code, set TMPDIR to one that allows it."
                ) from error
        self._is_running = False
        assert self._process.stdout
        assert self._process.stderr
        self._pipes = {
            self._process.stdout.fileno(): self.stdout,
            self._process.stderr.fileno(): self.stderr,
        }

    def __enter__(self) -> ProgramProcess:
        return self

    def __exit__(self, *error: object) -> None:
        with self._process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            # What it wrote last is still in the pipes.
            for _ in range(64):
                if not self.ready(None, 0):
                    break

    @property
    def returncode(self) -> int:
        return self._process.returncode

    @property
    def warnings(self) -> list[str]:
        return self.stdout.warnings + self.stderr.warnings

    @property
    def mappings(self) -> int:
        return Path(f"/proc/{self._process.pid}/maps").read_bytes().count(b"\n")

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def ready(self, descriptor: int | None, seconds: float) -> list[int]:
        """Wait for output or for a descriptor, take the output, and return those that had any."""
        poll = select.poll()
        for each in self._pipes if descriptor is None else (*self._pipes, descriptor):
            poll.register(each, select.POLLIN)
        found = [each for each, _ in poll.poll(1000 * seconds)]
        for each in self._pipes.keys() & found:
            if data := os.read(each, 1 << 16):
                self._pipes[each].add(data)
            else:
                del self._pipes[each]
        return found

    def wait(self, descriptor: int | None = None) -> bool:
        """Return True when a descriptor can be read, and False when the program has ended."""
        while True:
            interrupts.check()
            seconds = interrupts.POLL if self._pipes or descriptor else 0.002
            found = self.ready(descriptor, seconds)
            if not self._is_running and self._process.returncode is None:
                # Popen returns before exec ends, and that puts back the limit that it began with.
                _limit_stack(self._process.pid)
                self._is_running = bool(found)
            if descriptor in found:
                return True
            if self._process.poll() is not None:
                return False


def _limit_stack(pid: int) -> None:
    """Some libraries lift this process's limit. Endless recursion would then take all memory."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if soft == resource.RLIM_INFINITY or soft > MAX_STACK_BYTES:
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_STACK, (MAX_STACK_BYTES, hard))
