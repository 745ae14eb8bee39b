"""A launch or a graph as one file."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import IO

from workbench.devices import capture_rules
from workbench.devices.interfaces.device import Device
from workbench.devices.selection import get_device
from workbench.errors import FormatError
from workbench.formats import registry, unpacking
from workbench.formats.launch import archive
from workbench.formats.launch.reader import from_manifest
from workbench.formats.launch.writer import manifest_of
from workbench.formats.options import LoadOptions
from workbench.lifting.lift import with_own_code
from workbench.model import live_objects
from workbench.runtime.graph.graph import Graph
from workbench.runtime.launch.launch import Launch
from workbench.runtime.work import Runnable, as_work


@capture_rules.outside_captures("wb.save")
def _write(runnable: Runnable, file: IO[bytes]) -> None:
    work = as_work(with_own_code(runnable))
    mode = work.capture_mode
    kind = (
        {"kind": "launch", "mode": None} if mode is None else {"kind": "graph", "mode": int(mode)}
    )
    manifest, regions = manifest_of(work.device, work.steps())
    contents = archive.Contents.of(work.device, kind | manifest, regions, from_manifest)
    with zipfile.ZipFile(file, "w") as packed:
        contents.write_to(packed)


registry.register_writer(
    registry.Writer(
        registry.NATIVE,
        "a launch file",
        Launch | Graph,
        _write,
        also_suits=(".wbl", ".zip", ".bin"),
        can_gzip=False,
    )
)


# Last, since it refuses any other zip file.
@registry.file_readers.register(priority=-1)
def _read(path: Path, options: LoadOptions) -> Runnable | None:
    if not unpacking.head(path).startswith(archive.MAGIC):
        return None
    options.allow(str(path), "a launch or a graph", "device")
    return live_objects.note(_load(path, options.device))


@capture_rules.outside_captures("wb.load")
def _load(path: Path, device: str | Device | None) -> Runnable:
    target = get_device(device)
    with archive.opened(path, archive.FORMAT.noun, target) as packed:
        has_one = archive.MANIFEST in packed.NameToInfo
        if not (has_one and (manifest := archive.read_manifest(packed, path))):
            raise FormatError(
                f"'{path}' is a zip file, but not a launch, a graph or a run saved by wb.save. "
                "If one is inside it, unzip it first."
            )
        return archive.read_launches(packed, path, manifest, target, from_manifest)
