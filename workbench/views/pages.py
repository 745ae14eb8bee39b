"""Each of our objects as static HTML. The live panels show the same pages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import singledispatch
from math import prod

from workbench.devices import captures
from workbench.devices.base import Device
from workbench.errors import ArgumentTypeError, CaptureError, DeviceError
from workbench.kernels.kernel import Kernel
from workbench.kernels.registry import Registry
from workbench.model.bounds import NO_CLUSTER, Bounds
from workbench.model.buffer import Buffer
from workbench.model.occupancy import Occupancy
from workbench.model.packet import Packet, value_text
from workbench.model.sweep import RIGHT, Sweep, Trial, config_label, ranked, varied, verdict
from workbench.model.text import brief, count, duration, extents
from workbench.model.timing import Timing, rates
from workbench.runtime.graph import Graph, Node
from workbench.runtime.launch import Launch
from workbench.runtime.recorder import LaunchLog
from workbench.views import pictures
from workbench.views.figures import figure_of, themed_svg
from workbench.views.markup import Html, facts, join, note, section, table, tag, title

MAX_ROWS = 50
_PREVIEWED = 4
_STATUS_STYLES = {"best": "wb-good", "tie": "wb-good", "ok": "", "pruned": ""}
_LIMITERS = {
    "warps": "warp slots",
    "blocks": "block slots",
    "registers": "registers",
    "shared_mem": "shared memory",
}


@singledispatch
def page_of(obj: object) -> Html:
    raise ArgumentTypeError(
        f"There is no panel for {brief(obj)}. There is for a kernel, launch, packet, bounds, "
        "occupancy, log, graph, timing, sweep and the registry."
    )


def _cut(text: str, most: int = 160) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _left_out(total: int) -> Html:
    more = f"{total - MAX_ROWS:,} more rows are not shown. to_frame() has them all."
    return note(more) if total > MAX_ROWS else Html()


def _where(device: Device) -> str:
    return f"{device.name} · {device.description}"


@page_of.register
def _packet(packet: Packet, previews: dict[str, str] | None = None) -> Html:
    columns = ["name", "type", "offset", "size", "value", "half"]
    layout = packet.signature.layout
    rows = [
        [
            tag("code", "", p.name),
            tag("code", "", p.type.name),
            p.offset,
            p.size,
            join(
                [
                    _cut(value_text(packet, p)),
                    tag("span", "wb-preview", (previews or {}).get(p.name, "")),
                ]
            ),
            tag("span", f"wb-key wb-{p.half}", p.half),
        ]
        for p in layout[:MAX_ROWS]
    ]
    return section(
        f"Packet · {count(len(packet), 'byte')}",
        pictures.packet_map(packet.signature),
        table(columns, rows, numeric=["offset", "size"]),
        _left_out(len(layout)),
    )


@page_of.register
def _bounds(bounds: Bounds) -> Html:
    shown = [
        ("work items", " × ".join(f"{size:,}" for size in bounds.shape)),
        ("grid, blocks", extents(bounds.grid)),
        ("block, threads", extents(bounds.block)),
        *[("cluster, blocks", extents(bounds.cluster))] * (bounds.cluster != NO_CLUSTER),
        ("idle threads", f"{bounds.idle_threads:,} of {bounds.threads:,}"),
        *[("grid-stride passes", f"{bounds.passes:,}")] * (bounds.passes > 1),
    ]
    if not bounds.threads:
        return section("Bounds", facts(*shown), note("There is no work, so nothing runs."))
    index, busy = pictures.last_busy_block(bounds)
    keys = join(tag("span", f"wb-key wb-{kind}", kind) for kind in ("busy", "idle"))
    grid = tag(
        "div",
        "",
        note(f"The grid: {count(bounds.blocks, 'block')}"),
        pictures.grid_map(bounds),
        tag("div", "wb-note", keys),
    )
    block = tag(
        "div", "", note(f"Last busy block {index}: a warp to a row"), pictures.lane_map(busy)
    )
    return section("Bounds", facts(*shown), tag("div", "wb-pair", grid, block))


@page_of.register
def _occupancy(occupancy: Occupancy) -> Html:
    known = occupancy.registers is not None
    return section(
        f"Occupancy · {occupancy.arch}",
        facts(
            ("warp slots filled", f"{'' if known else 'up to '}{occupancy.fraction:.0%}"),
            ("blocks per SM", occupancy.blocks_per_sm),
            ("limited by", _LIMITERS[occupancy.limiter]),
            ("registers per thread", occupancy.registers if known else "unknown"),
            ("shared per block", count(occupancy.shared_mem, "byte")),
        ),
        ""
        if known
        else note("A model, not a measurement. Only a GPU's compiler counts registers."),
    )


def _preview(device: Device, buffer: Buffer) -> str:
    length = min(prod(buffer.shape), _PREVIEWED)
    if not length or buffer.dtype.kind not in "biufc":
        return ""
    first = device._bytes(buffer)[: length * buffer.dtype.itemsize].view(buffer.dtype)
    head = buffer._replace(owner=first, nbytes=first.nbytes, shape=(length,))
    values = [
        f"{v:.5g}" if isinstance(v, float | complex) else str(v)
        for v in device._download(head).tolist()
    ]
    return f"[{', '.join(values)}{', …' * (prod(buffer.shape) > length)}]"


def _previews(launch: Launch) -> dict[str, str]:
    # Reading an array would invalidate a capture, and is impossible after a GPU fault.
    references = launch._call.references[:MAX_ROWS]
    try:
        with captures.outside_captures("A preview"):
            return {r.label: _preview(launch.device, r.buffer) for r in references if r.buffer}
    except (CaptureError, DeviceError):
        return {}


@page_of.register
def _launch(launch: Launch) -> Html:
    settings = [config_label(launch.config, [])] if launch.config.settings() else []
    return join(
        [
            title(
                launch._call.name, _where(launch.device), *["adjoint"] * launch.adjoint, *settings
            ),
            _packet(launch.packet, _previews(launch)),
            _bounds(launch.bounds),
            _occupancy(launch.occupancy) if launch.occupancy else "",
        ]
    )


def _steps(steps: Sequence[Launch | Node]) -> Html:
    rows = [
        [n, "kernel", step._call.name, extents(step.bounds.grid), extents(step.bounds.block)]
        if isinstance(step, Launch)
        else [n, step.kind, _cut(step.name), "", ""]
        for n, step in enumerate(steps[:MAX_ROWS])
    ]
    shown = table(["#", "kind", "name", "grid", "block"], rows, numeric=["#", "grid", "block"])
    return join([shown, _left_out(len(steps))])


@page_of.register
def _graph(graph: Graph) -> Html:
    heading = title("Graph", count(len(graph.nodes), "node"), _where(graph.device), graph.mode.name)
    ready = graph._link.executable is not None
    return join([heading, _steps(graph.nodes) if ready else note(graph._link.why_not + ".")])


@page_of.register
def _log(log: LaunchLog) -> Html:
    dropped = [f"{log.dropped:,} more dropped"] if log.dropped else []
    return join([title("Launch log", count(len(log), "launch", "launches"), *dropped), _steps(log)])


@page_of.register
def _timing(timing: Timing) -> Html:
    low, high = map(duration, timing.interval)
    shown = [
        (
            "median emulation time" if timing.emulated else "median device time",
            duration(timing.median),
        ),
        ("95% interval", f"{low} to {high}"),
        ("samples", len(timing.samples)),
        *[("host time", duration(timing.host))] * (not timing.emulated),
        *[(share or "rate", value) for value, share in rates(timing)],
    ]
    notes = [note(f"Method: {timing.method}."), *(note(w, "wb-warning") for w in timing.warnings)]
    return join([title("Timing"), facts(*shown), themed_svg(figure_of(timing)), *notes])


def sweep_rows(sweep: Sweep) -> list[Trial]:
    """Return the trials in the table's order: the fastest first, and failures last."""
    return ranked(sweep) + [trial for trial in sweep.trials if trial.status not in RIGHT]


@page_of.register
def _sweep(sweep: Sweep) -> Html:
    trials, best, ties = sweep_rows(sweep), sweep.best, set(map(id, sweep.ties))
    names = varied([trial.config for trial in trials])
    time = "emulation time" if sweep.emulated else "time"
    columns = ["#", "config", "status", time, "× best", "grid", "block"]
    columns += [] if sweep.emulated else ["registers", "spills", "occupancy"]
    rows = []
    for number, trial in enumerate(trials[:MAX_ROWS]):
        status = "best" if trial is best else "tie" if id(trial) in ties else trial.status
        failed = trial.status not in RIGHT
        reason = tag("div", "wb-note", _cut(trial.reason), title=trial.reason) if failed else ""
        row = [
            number,
            join([tag("code", "", _cut(config_label(trial.config, names))), reason]),
            tag("span", _STATUS_STYLES.get(status, "wb-error"), status),
            duration(trial.time),
            f"{trial.time / best.time:.2f}" if best and best.time and not failed else "–",
            *(extents(sizes) if sizes else "–" for sizes in (trial.grid, trial.block)),
            trial.registers or "–",
            "–" if trial.spills is None else f"{trial.spills:,} B",
            "–" if trial.occupancy is None else f"{trial.occupancy:.0%}",
        ]
        rows.append(row[: len(columns)])
    first, *rest = verdict(sweep)
    return join(
        [
            title(f"Sweep of {sweep.kernel_name}", sweep.device_name),
            tag("div", "wb-verdict", first),
            note(" ".join(rest)),
            themed_svg(figure_of(sweep)) if best else "",
            note("Lines are 95% intervals. Blue bars cannot be told from the fastest.")
            if best
            else "",
            table(columns, rows, numeric=["#", *columns[3:]]),
            _left_out(len(trials)),
        ]
    )


@page_of.register
def _kernel(kernel: Kernel) -> Html:
    signature = kernel._known_signature
    heading = title(
        kernel.name, "awaits a config's macros" if signature is None else str(signature)
    )
    source = tag("pre", "", _cut(kernel.source.strip("\n"), 20_000))
    return join([heading, tag("details", "", tag("summary", "", "source"), source)])


@page_of.register
def _registry(registry: Registry) -> Html:
    kernels = (tag("section", "", _kernel(k)) for k in list(registry.values())[:MAX_ROWS])
    return join(
        [title("Registry", count(len(registry), "kernel")), *kernels, _left_out(len(registry))]
    )
