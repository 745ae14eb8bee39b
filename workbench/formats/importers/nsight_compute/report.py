"""Nsight Compute's .ncu-rep files, through NVIDIA's `ncu-report`.

That runs in a process of its own, since it brings another version of a library that CUPTI loads,
and a damaged file can crash it.
"""

from __future__ import annotations

import importlib.util
import math
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from workbench.devices.compiling.symbols import readable_names
from workbench.errors import FormatError
from workbench.formats import registry, unpacking
from workbench.formats.importers.nsight_compute.kernels import (
    ReportedLaunch,
    require_few,
    result_of,
)
from workbench.formats.options import LoadOptions
from workbench.model.results.instructions import Instruction, InstructionCounts, stall_reason
from workbench.model.results.profile import Profile
from workbench.model.results.sweep import Sweep
from workbench.subprocesses.child_side import Parent
from workbench.subprocesses.parent_side import ProcessEndedError, Subprocess

_MAGIC = b"NVR\0"
# In the order of `InstructionCounts`.
_COUNTS = (
    "inst_executed",
    "thread_inst_executed_true",
    "memory_l2_theoretical_sectors_global",
    "memory_l2_theoretical_sectors_global_ideal",
    "memory_l1_wavefronts_shared",
    "memory_l1_wavefronts_shared_ideal",
)


@registry.file_readers.register()
def read(path: Path, options: LoadOptions) -> Profile | Sweep | None:
    if not unpacking.head(path).startswith(_MAGIC):
        return None
    if importlib.util.find_spec("ncu_report") is None:
        raise FormatError(
            f"'{path}' is a report of Nsight Compute. To read it, run: pip install ncu-report"
        )
    with closing(Subprocess(f"{__name__}:serve", str(path.absolute()))) as reader:
        try:
            require_few(str(path), total := reader.receive())
            launches = [reader.receive() for _ in range(total)]
        except ProcessEndedError as ended:
            raise FormatError(
                f"ncu-report cannot read '{path}', which may be cut short, or from a newer Nsight "
                f"Compute. {reader.last_message() or f'Its process {ended}.'}"
            ) from None
    return result_of(launches, str(path), options)


def serve(parent: Parent, path: str) -> None:
    import ncu_report

    report = ncu_report.load_report(path)
    actions = [action for each in report for action in each]
    parent.send(len(actions))
    for action in actions:
        parent.send(_launch(action))


def _launch(action: Any) -> ReportedLaunch:
    every = {name: action.metric_by_name(name).value() for name in action.metric_names()}
    numbers = {n: v for n, v in every.items() if type(v) in (int, float) and math.isfinite(v)}
    version = (every.get(f"device__attribute_compute_capability_{n}") for n in ("major", "minor"))
    launch = ReportedLaunch(
        readable_names(action.name(action.NameBase_MANGLED))[0],
        str(every.get("device__attribute_display_name", ReportedLaunch.device)),
        "sm_{}{}".format(*version),
        {name: value for name, value in numbers.items() if not name.startswith("device__")},
    )
    _add_instructions(launch, action)
    return launch


def _by_address(action: Any, name: str) -> dict[int, int]:
    metric = action.metric_by_name(name)
    if metric is None or not metric.has_correlation_ids():
        return {}
    addresses, instances = metric.correlation_ids(), range(metric.num_instances())
    return {addresses.as_uint64(n): metric.as_uint64(n) for n in instances}


def _add_instructions(launch: ReportedLaunch, action: Any) -> None:
    counts = [_by_address(action, name) for name in _COUNTS]
    stalls: dict[int, dict[str, int]] = defaultdict(dict)
    for name in action.metric_names():
        for address, samples in _by_address(action, name).items() if stall_reason(name) else ():
            if samples:
                stalls[address][stall_reason(name)] = samples
    addresses = sorted({*counts[0], *stalls})
    places = {address: action.source_info(address) for address in addresses}
    # The kernel is in the file in which its first instruction is.
    file = next((each.file_name() for each in places.values() if each), "")
    launch.source = dict(action.source_files()).get(file, "").replace("\r\n", "\n")
    launch.lexer, last = "python" if file.endswith(".py") else "cuda", launch.source.count("\n") + 1

    def instruction(address: int) -> Instruction:
        place = places[address]
        is_own = launch.source and place and place.file_name() == file and 0 < place.line() <= last
        return Instruction(
            address - addresses[0],
            " ".join(action.sass_by_pc(address).split()),
            (place.line(),) if is_own else (),
            stalls.get(address, {}),
            InstructionCounts(*(each.get(address, 0) for each in counts)) if counts[0] else None,
        )

    launch.instructions = tuple(map(instruction, addresses))
