"""What PTX says of the source's variables, and of a kernel's needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from workbench.devices.compiling.data_flow import DataFlow
from workbench.devices.compiling.symbols import is_local, variable_names
from workbench.devices.interfaces.function import VariableDeclaration
from workbench.model.launch.texture_uses import Use
from workbench.model.launch.types import CType, Scalar, untyped

ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
# The toolkit's headers bring hundreds of these, which would each be put back before every run.
_TOOLKIT_CONSTANT = re.compile(
    r"_ZN(\d+_INTERNAL_\w*)?(4cuda3(std|ptx|__)|18cooperative_groups|3cub|6thrust)"
)
_COMPILERS_OWN = ("$", "__unnamed", "__cudart", "__nv")
_VARIABLE = re.compile(
    r"(?m)^[ \t]*(?:\.visible +|\.weak +)?\.(?P<space>global|const) .*?(?:\.align (?P<align>\d+) )?"
    r"\.(?P<kind>[a-z])(?P<bits>\d+) (?P<symbol>[\w$]+)(?P<array>\[\d*\])* *(?P<end>[=;])"
)
_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)[^{;]*\{")
# The driver passes the address of the grid's barrier in these registers, and only to a cooperative
# launch. Unoptimized code also reads them for the grid's ranks.
_GRID_BARRIER = re.compile(r"%envreg[12]\b")
_ARRIVAL = re.compile(r"\batom\.add\.release\.gpu\b|\btrap;")
_PARAMETER = re.compile(r"\s*(%\w+),\s*\[[\w$]+_param_(\d+)(?:\+(\d+))?\]\s*")
_GEOMETRIES = {"1d": "1D", "2d": "2D", "3d": "3D", "a1d": "1DLayered", "a2d": "2DLayered"}
_NAME = re.compile(r"(?<![\w.])[%$A-Za-z_][\w$]*")
_INSTRUCTION = re.compile(r"[\s{}]*(?:[\w$]+:\s*)*(?:@!?[%\w]+\s+)?([a-z][\w.:]*)(.*)", re.DOTALL)


class PtxVariable(NamedTuple):
    symbol: str
    constant: bool
    initialized: bool
    # The little that PTX tells of its type: a scalar's, or else only its alignment.
    scalar: Scalar | None
    alignment: int
    read: bool
    written: bool

    def declaration(self, described: CType | None, size: int) -> VariableDeclaration:
        """NVRTC describes no variable that is inside a function."""
        ctype = described if described and described.size == size else self.scalar
        ctype = ctype or untyped(size, self.alignment)
        local = is_local(self.symbol)
        return VariableDeclaration(ctype, local, self.initialized, self.read, self.written)


def ptx_entries(ptx: str) -> list[str]:
    return [match[1] for match in ENTRY.finditer(ptx)]


def has_variables(ptx: str) -> bool:
    return bool(_declared(ptx))


def variables(ptx: str, kernel: str) -> dict[str, PtxVariable]:
    """Return the module's variables by name, with the use that one of its kernels makes of them."""
    if not (declared := _declared(ptx)):
        return {}
    flow, found = _data_flow(ptx, kernel, declared), {}
    read, written = flow.origins(flow.read), flow.origins(flow.written)
    for symbol, name in variable_names(declared).items():
        match = declared[symbol]
        size, constant = int(match["bits"]) // 8, match["space"] == "const"
        scalar = Scalar(
            match["kind"] + match["bits"], size, "float" if match["kind"] == "f" else "int"
        )
        found[name] = PtxVariable(
            symbol,
            constant,
            match["end"] == "=",
            None if match["array"] else scalar,
            int(match["align"] or size),
            symbol in read,
            symbol in written and not constant,
        )
    return found


def _declared(ptx: str) -> dict[str, re.Match[str]]:
    # Most modules have none, which is far quicker to see.
    if ".global " not in ptx and ".const " not in ptx:
        return {}
    return {
        match["symbol"]: match
        for match in _VARIABLE.finditer(ptx)
        if not (
            _TOOLKIT_CONSTANT.match(match["symbol"]) or match["symbol"].startswith(_COMPILERS_OWN)
        )
    }


def synchronizes_grid(ptx: str, kernel: str) -> bool:
    """Tell whether a kernel may reach `grid.sync()`, or arrive at that barrier."""
    if not _GRID_BARRIER.search(ptx):
        return False
    code = "".join(_reached(ptx, kernel).values())
    return bool(_GRID_BARRIER.search(code) and _ARRIVAL.search(code))


@lru_cache(maxsize=64)
def handle_uses(ptx: str, kernel: str) -> dict[tuple[int, int], set[Use]]:
    """By a parameter's position and an offset in it, what a texture or surface there is used for.

    Only uses that are straight from the parameter, in the kernel's own body, are found.
    """
    places, found = dict[str, tuple[int, int]](), dict[tuple[int, int], set[Use]]()
    for operation, operands in _instructions(_reached(ptx, kernel)[kernel]):
        if operation[:2] == ["ld", "param"] and (load := _PARAMETER.fullmatch(operands)):
            places[load[1]] = int(load[2]), int(load[3] or 0)
        elif operation[0] in ("tex", "tld4", "suld", "sust"):
            place = places.get(operands.partition("[")[2].partition(",")[0].strip())
            geometry = next((_GEOMETRIES[each] for each in operation if each in _GEOMETRIES), "")
            if place and geometry:
                is_surface = operation[0].startswith("su")
                if operation[0] == "tex" and (geometry, operation[-1]) == ("1D", "s32"):
                    geometry = "1Dfetch"
                floats = not is_surface and operation[-2].startswith("f")
                found.setdefault(place, set()).add(Use(is_surface, geometry, floats))
    return found


def _reached(ptx: str, kernel: str) -> dict[str, str]:
    """Return the body of a kernel, and of each function that it may call."""
    code = re.sub(r"//.*|(?m:^\s*\.(?:loc|file)\b.*)", "", ptx).partition(".section")[0]
    parts = _FUNCTION.split(code)
    bodies, reached = dict(zip(parts[1::2], parts[2::2], strict=True)), [kernel]
    for function in reached:
        for operation, operands in _instructions(bodies.get(function, "")):
            if operation[0] == "call":
                callees = bodies.keys() & set(_NAME.findall(operands))
                if not callees and "%" in operands:
                    # A call through a pointer may reach any function that is no kernel.
                    callees = {name for name in bodies if f".entry {name}" not in code}
                reached += [name for name in callees if name not in reached]
    return {function: bodies.get(function, "") for function in reached}


def _instructions(body: str) -> Iterator[tuple[list[str], str]]:
    """Yield the parts of each one's name, and its operands."""
    for statement in body.split(";"):
        if match := _INSTRUCTION.match(statement):
            yield match[1].split("."), match[2]


def _data_flow(ptx: str, kernel: str, symbols: Mapping[str, object]) -> DataFlow:
    flow = DataFlow()
    for function, body in _reached(ptx, kernel).items():
        for operation, operands in _instructions(body):
            if operation[0] == "call":
                continue

            def values(text: str, function: str = function) -> list[object]:
                return [n if n in symbols else (function, n) for n in _NAME.findall(text)]

            if "[" not in operands:
                result, _, inputs = operands.partition(
                    "}" if "{" in operands.split(",")[0] else ","
                )
                for each in values(result) if operation[0] != "setp" else ():
                    flow.sources[each].update(values(inputs))
                continue
            addresses = re.findall(r"\[(.*?)\]", operands)
            flow.escape(values(operands.rpartition("]")[2]))
            if operation[0] in ("ld", "ldu", "prefetch", "prefetchu") or "load" in operation:
                flow.read.update(values(addresses[0]))
            elif operation[0] == "st" or "store" in operation:
                flow.written.update(values(addresses[0]))
            elif operation[0] == "cp" and "reduce" not in operation:
                flow.written.update(values(addresses[0]))
                flow.read.update(values(" ".join(addresses[1:])))
            else:
                flow.escape(values(" ".join(addresses)))
    return flow
