"""Launches in a zip file: a JSON manifest, and the bytes of each region of memory."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import numpy as np

from workbench.devices.interfaces.device import Device
from workbench.errors import ArgumentValueError, DeviceError, FormatError, InvalidLaunchError
from workbench.formats.launch.reader import MAX_NODES
from workbench.formats.versions import VersionedFormat
from workbench.model.launch.buffer import Buffer
from workbench.runtime.memory.snapshot import aligned_buffer, read_bytes
from workbench.support.json_fields import Record, field
from workbench.support.text import size

T = TypeVar("T")
# Makes a manifest's launches on new regions. Raises a built-in error for a damaged one.
ManifestReader = Callable[[Record, Device, list[Buffer]], T]

FORMAT = VersionedFormat("kernel-workbench-launch", "a launch file", current=4, oldest=2)
MAX_MANIFEST_BYTES, MAX_BYTES = 128 << 20, 64 << 30
MAGIC, MANIFEST = b"PK\x03\x04", "manifest.json"

_CHUNK = 32 << 20
_PARSE_ERRORS = (
    zipfile.BadZipFile,
    ArithmeticError,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def _member(number: int) -> str:
    return f"regions/{number}.bin"


def _chunks(record: Record) -> list[tuple[int, int]]:
    """Return the offset and size of each piece of a region that is stored. Its gaps are not."""
    gaps = field(record, "gaps", list) if "gaps" in record else []
    inner = (field(gap, edge, int) for gap in gaps for edge in ("start", "end"))
    edges = [0, *inner, field(record, "size", int)]
    if edges != sorted(edges):
        raise ValueError("a region's gaps are out of order")
    return [
        (offset, min(_CHUNK, end - offset))
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        for offset in range(start, end, _CHUNK)
    ]


class Contents(NamedTuple):
    """What is to be written. `text` is the manifest as JSON."""

    device: Device
    manifest: Record
    text: bytes
    regions: list[Buffer]

    @classmethod
    def of(
        cls, device: Device, manifest: Record, regions: list[Buffer], read: ManifestReader[object]
    ) -> Contents:
        """Raises `ArgumentValueError` if it is over a limit, or if `read` would refuse it."""
        text, nodes = json.dumps(FORMAT.header() | manifest).encode(), len(manifest["nodes"])
        total = len(text) + sum(region.nbytes for region in regions)
        if nodes > MAX_NODES or len(text) > MAX_MANIFEST_BYTES or total > MAX_BYTES:
            raise ArgumentValueError(
                f"A launch file holds up to {MAX_NODES:,} nodes, {size(MAX_MANIFEST_BYTES)} of "
                f"sources and packets, and {size(MAX_BYTES)} in all. This has {nodes:,}, "
                f"{size(len(text))} and {size(total)}."
            )
        # Whatever could not be loaded is better refused here than on another machine.
        try:
            read(json.loads(text), device, regions)
        except _PARSE_ERRORS as error:
            raise ArgumentValueError(
                f"This cannot be saved, since it would not load: {error}."
            ) from None
        return cls(device, manifest, text, regions)

    def write_to(self, archive: zipfile.ZipFile) -> None:
        archive.writestr(zipfile.ZipInfo(MANIFEST), self.text)
        for number, region in enumerate(self.regions):
            with archive.open(zipfile.ZipInfo(_member(number)), "w", force_zip64=True) as member:
                for chunk in _chunks(self.manifest["regions"][number]):
                    member.write(read_bytes(self.device, region.part(*chunk)).data)


@contextmanager
def opened(path: Path, noun: str, device: Device) -> Iterator[zipfile.ZipFile]:
    """Turn what a damaged file raises into a `FormatError`, which calls it `noun`."""
    if path.stat().st_size > MAX_BYTES + MAX_MANIFEST_BYTES:
        raise FormatError(f"'{path}' is over the limit of {size(MAX_BYTES)} for {noun}.")
    try:
        with zipfile.ZipFile(path) as archive, device.executor.use_stream(None):
            yield archive
        device.synchronize()
    except (DeviceError, FormatError):
        raise
    except InvalidLaunchError as error:
        raise InvalidLaunchError(f"'{path}' cannot run on {device.name}. {error}") from None
    except _PARSE_ERRORS as error:
        cause = (
            f"{error} is missing"
            if type(error) is KeyError
            else str(error).rstrip(".") or "it ends early"
        )
        raise FormatError(f"'{path}' is {noun} that is damaged or cut short: {cause}.") from None


def stored(archive: zipfile.ZipFile, name: str, expected: int | None = None) -> zipfile.ZipInfo:
    """Return a member of the zip. It must not be compressed, or it could unpack to any size."""
    if name not in archive.NameToInfo:
        raise ValueError(f"it lacks {name}")
    member = archive.getinfo(name)
    if member.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} has been compressed")
    if member.header_offset < 0 or expected not in (None, member.file_size):
        raise ValueError(f"{name} has the wrong size or place")
    return member


def read_manifest(archive: zipfile.ZipFile, path: Path) -> Record | None:
    """Return None if it is another program's."""
    member = stored(archive, MANIFEST)
    if member.file_size > MAX_MANIFEST_BYTES:
        raise FormatError(
            f"The manifest of '{path}' is over the limit of {size(MAX_MANIFEST_BYTES)}."
        )
    manifest: Record = json.loads(archive.read(member))
    if not FORMAT.matches(manifest):
        return None
    FORMAT.require_readable(manifest, str(path))
    return manifest


def read_launches(
    archive: zipfile.ZipFile, path: Path, manifest: Record, device: Device, read: ManifestReader[T]
) -> T:
    """Return what `read` makes of the manifest, with its arrays filled."""
    records = field(manifest, "regions", list)
    if sum(field(record, "size", int) for record in records) > MAX_BYTES:
        raise ValueError(f"its regions are over the limit of {size(MAX_BYTES)}")
    chunks = list(map(_chunks, records))
    members = [
        stored(archive, _member(n), sum(length for _, length in each))
        for n, each in enumerate(chunks)
    ]
    if sum(member.file_size for member in members) > path.stat().st_size:
        raise ValueError("its regions are larger than the file")
    regions = [aligned_buffer(device, r["size"], field(r, "offset", int)) for r in records]
    # The manifest is checked whole before any time goes into the arrays.
    found = read(manifest, device, regions)
    for member, region, own in zip(members, regions, chunks, strict=True):
        _fill(device, [region.part(*chunk) for chunk in own], archive.open(member))
    return found


def _fill(device: Device, parts: list[Buffer], member: IO[bytes]) -> None:
    with member:
        for part in parts:
            data = np.frombuffer(member.read(part.nbytes), np.uint8)
            if data.size != part.nbytes:
                raise ValueError("a region ends early")
            device.memory.upload(part, data)
