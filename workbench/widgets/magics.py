"""The magics that `%load_ext workbench` adds: `%%cuda`, `%%graph`, `%%timeline` and `%%needs`."""

from __future__ import annotations

import argparse
import ast
import keyword
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NoReturn

from workbench.devices.compiling.built_kernel import LAMBDA
from workbench.errors import ArgumentValueError, KernelFaultError, WorkbenchError, warn
from workbench.languages.language import KernelOptions
from workbench.model.launch.capture_mode import CaptureMode
from workbench.model.results.run import Run
from workbench.model.results.timeline import Timeline
from workbench.profiling.timelines import reruns
from workbench.profiling.timelines.timeline import timeline
from workbench.programs.run import RECORD_BYTES, run
from workbench.programs.sources import has_main
from workbench.runtime.graph.capture import capture
from workbench.runtime.graph.graph import Graph
from workbench.runtime.kernel import Kernel
from workbench.runtime.registration import kernels_in, noting_outcome, register_all
from workbench.runtime.registry import Registry
from workbench.runtime.work import as_work
from workbench.timing.measure import measure

SKIPPED = "Skipped: this cell needs"
_PROGRAM_FLAGS = ("args", "stdin", "check", "device", "result", "no_record")
# argparse would take a program's own option for one of ours.
_ARGS_WITH_DASH = re.compile(r"""(?<!\S)--args\s+(?=['"]?-)""")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentValueError(f"{self.prog}: {message}.\n{self.format_usage()}")

    def parsed(self, line: str) -> argparse.Namespace:
        words = shlex.shlex(line, posix=True)
        # A backslash is part of a Windows path.
        words.whitespace_split, words.escape = True, ""
        try:
            listed = list(words)
        except ValueError as error:
            self.error(str(error).lower())
        return self.parse_intermixed_args(listed)


def _arguments(line: str) -> argparse.Namespace:
    parser = _Parser("%%cuda", add_help=False, allow_abbrev=False)
    parser.add_argument("names", nargs="*", metavar="[VARIABLE=]KERNEL")
    parser.add_argument("--grid-stride", action="store_true")
    parser.add_argument("--adjoint", metavar="KERNEL")
    parser.add_argument("--quiet", "-q", action="store_true")
    parser.add_argument("-D", dest="macros", action="append", default=[], metavar="NAME[=VALUE]")
    parser.add_argument("--macro", dest="awaited", action="append", default=[], metavar="NAME,...")
    parser.add_argument("-I", dest="folders", action="append", default=[], metavar="FOLDER")
    parser.add_argument("--options", default="", metavar="'COMPILER OPTIONS'")
    parser.add_argument("--no-run", action="store_true")
    parser.add_argument("--args", metavar="'ARGUMENTS'")
    parser.add_argument("--stdin", metavar="TEXT")
    parser.add_argument("--check", action="store_true", default=None)
    parser.add_argument("--no-record", action="store_true", default=None)
    parser.add_argument("--device", metavar="DEVICE")
    parser.add_argument("--result", metavar="VARIABLE")
    given = parser.parsed(_ARGS_WITH_DASH.sub("--args=", line))
    _require_variable(parser, given.result)
    return given


def _compiler_options(given: argparse.Namespace) -> list[str]:
    options = [f"-D{each}" for each in given.macros] + [f"-I{each}" for each in given.folders]
    return [*options, *given.options.split()]


def _variable(given: str) -> tuple[str, str]:
    """Return the Python name and the kernel's name. `ns::sum<float>` is bound to `sum`."""
    if named := re.fullmatch(r"(\w+)=(.+)", given):
        variable, name = named.groups()
    else:
        variable, name = given.partition("<")[0].rpartition("::")[2].strip(), given
    return f"{variable}_" if keyword.iskeyword(variable) else variable, name


def register_cell(line: str, cell: str) -> tuple[dict[str, Kernel], bool]:
    """Return the cell's kernels by Python name, and whether to show them. It is all or nothing."""
    given = _arguments(line)
    if flags := [name for name in _PROGRAM_FLAGS if vars(given)[name] is not None]:
        flag = flags[0].replace("_", "-")
        reason = "--no-run keeps it from running" if given.no_run else "this one has none"
        raise ArgumentValueError(f"--{flag} is for a cell's main(), but {reason}.")
    return _registered(given, cell), not given.quiet


def _numbered(cell: str) -> str:
    """The magic is the cell's first line, and errors must give the cell's own line numbers."""
    return "\n" + cell


def _registered(given: argparse.Namespace, cell: str) -> dict[str, Kernel]:
    source, options = _numbered(cell), _compiler_options(given)
    names = given.names or [name for name in kernels_in(source, options) if name != given.adjoint]
    if not names:
        raise ArgumentValueError("The cell has no kernel. A kernel is a __global__ function.")
    if given.adjoint and len(names) > 1:
        raise ArgumentValueError(
            f"--adjoint is for one kernel. Name it: %%cuda {names[0]} --adjoint {given.adjoint}"
        )
    variables = dict(map(_variable, names))
    if len(variables) < len(names):
        raise ArgumentValueError(
            f"Two of {', '.join(names)} would have one Python name. Write VARIABLE=KERNEL."
        )
    awaited = frozenset(name.strip() for each in given.awaited for name in each.split(","))
    if odd := sorted(name for name in awaited if not name.isidentifier()):
        raise ArgumentValueError(
            f"--macro takes names, but got {odd[0]!r}. To give a value, write -D NAME=VALUE."
        )
    settings = KernelOptions(
        adjoint=given.adjoint, grid_stride=given.grid_stride, options=options, config_macros=awaited
    )
    kernels = register_all(source, list(variables.values()), settings)
    return dict(zip(variables, kernels, strict=True))


def run_program_cell(shell: Any, line: str, cell: str) -> Run | None:
    """Run a cell's main(), and bind its kernels. Return the run to show."""
    given = _arguments(line)
    try:
        args = shlex.split(given.args or "")
    except ValueError as error:
        raise ArgumentValueError(f"%%cuda: --args has {str(error).lower()}.") from None
    with noting_outcome(cell):
        result = run(
            _numbered(cell),
            args,
            (given.stdin or "").replace("\\n", "\n"),
            options=_compiler_options(given),
            check=bool(given.check),
            echo=True,
            record_bytes=0 if given.no_record else RECORD_BYTES,
            device=given.device,
        )
    if given.result:
        shell.user_ns[given.result] = result
    if given.names or given.adjoint:
        shell.user_ns.update(_registered(given, cell))
    else:
        shell.user_ns.update(_program_kernels(given, cell, result))
    return None if given.quiet and result.ok else result


def _program_kernels(given: argparse.Namespace, cell: str, result: Run) -> dict[str, Kernel]:
    """A template is bound to its first instance. One kernel's refusal does not stop the others.

    An instance for a lambda has no name that could be written.
    """
    kernels: dict[str, Kernel] = {}
    try:
        names = result.kernels or kernels_in(_numbered(cell), _compiler_options(given))
    except WorkbenchError as error:
        warn(f"The program ran, but its kernels are not registered. {error}")
        return {}
    for name in names:
        if _variable(name)[0] not in kernels and not LAMBDA.search(name):
            try:
                kernels |= _registered(argparse.Namespace(**vars(given) | {"names": [name]}), cell)
            except WorkbenchError as error:
                warn(
                    f"The program ran, but '{name}' is not registered. {error}".partition("\n\n")[0]
                )
    return kernels


def _compiled(shell: Any, cell: str) -> Callable[[], Any]:
    """Return a function that runs a cell's body, and gives the value that ends it."""
    source = "\n" + shell.transform_cell(cell)
    # IPython keeps the lines, for tracebacks and for Triton and Warp to read a kernel's source.
    name = shell.compile.cache(source, shell.execution_count)
    tree = ast.parse(source, name)
    shown = tree.body and isinstance(tree.body[-1], ast.Expr) and not source.rstrip().endswith(";")
    last = ast.Expression(tree.body.pop().value) if shown else "None"
    body = compile(tree, name, "exec", dont_inherit=True)
    value = compile(last, name, "eval", dont_inherit=True)

    def step() -> Any:
        exec(body, shell.user_global_ns, shell.user_ns)
        return eval(value, shell.user_global_ns, shell.user_ns)

    return step


def run_if_present(shell: Any, line: str, cell: str) -> Any:
    parser = _Parser("%%needs", add_help=False)
    parser.add_argument("modules", nargs="+", metavar="MODULE")
    modules = parser.parsed(line).modules
    if odd := [name for name in modules if not name.isidentifier()]:
        parser.error(f"{odd[0]!r} cannot be the name of a module")
    if missing := [name for name in modules if find_spec(name) is None]:
        print(f"{SKIPPED} {' and '.join(missing)}, which this Python does not have.")
        return None
    return _compiled(shell, cell)()


def _require_variable(parser: _Parser, name: str | None) -> None:
    if name and (not name.isidentifier() or keyword.iskeyword(name)):
        parser.error(f"{name!r} cannot be the name of a variable")


def record_cell(shell: Any, line: str, cell: str) -> Timeline | None:
    """Return the timeline to show."""
    parser = _Parser("%%timeline", add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?", metavar="VARIABLE")
    parser.add_argument("--no-ops", action="store_true")
    parser.add_argument("--no-lines", action="store_true")
    parser.add_argument("--quiet", "-q", action="store_true")
    given = parser.parsed(line)
    _require_variable(parser, given.name)
    body = _compiled(shell, cell)
    recorded = timeline(body, lines=not given.no_lines, ops=not given.no_ops)
    reruns.remember(recorded, body, holds_no_arrays=True)
    if given.name:
        shell.user_ns[given.name] = recorded
    return None if given.quiet else recorded


def capture_cell(shell: Any, line: str, cell: str) -> Graph | None:
    """Return the graph to show. The cell's own errors come out as themselves."""
    parser = _Parser("%%graph", add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?", metavar="VARIABLE")
    modes = [mode.name for mode in CaptureMode]
    parser.add_argument("--mode", type=str.upper, choices=modes, default="THREAD_LOCAL")
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--no-time", action="store_true")
    parser.add_argument("--quiet", "-q", action="store_true")
    given = parser.parsed(line)
    _require_variable(parser, given.name)
    body = _compiled(shell, cell)
    with capture(CaptureMode[given.mode]) as graph:
        body()
    if given.name:
        shell.user_ns[given.name] = graph
    as_work(graph).require_steps()
    if not given.no_time:
        try:
            timing = measure(graph)
        except KernelFaultError:
            raise
        except WorkbenchError as reason:
            warn(f"The nodes were not timed. {reason}")
        else:
            for message in () if timing.emulated else timing.warnings:
                warn(message)
    if given.run:
        graph.launch()
    return None if given.quiet else graph


def load(shell: Any) -> None:
    def cuda(line: str, cell: str) -> Kernel | Registry | Run | None:
        """Register the cell's CUDA C++ kernels, and bind each to a Python variable of its name.

        If the cell has a main(), also run it, unless there is --no-run.

        %%cuda [[VARIABLE=]KERNEL ...] [--grid-stride] [--adjoint KERNEL] [-D NAME=VALUE]
               [--macro NAME,...] [-I FOLDER] [--options='...'] [--quiet]
               [--no-run] [--args '...'] [--stdin '...'] [--check] [--device DEVICE]
               [--no-record] [--result VARIABLE]
        """
        try:
            if has_main(cell) and not _arguments(line).no_run:
                if sys.platform == "linux":
                    return run_program_cell(shell, line, cell)
                warn("The cell's main() was not run, since that needs Linux or WSL.")
            kernels, shown = register_cell(line, cell)
        except WorkbenchError as error:
            # The mistake is in the cell. A traceback through IPython and us would bury it.
            vars(error)["_render_traceback_"] = partial(
                str.splitlines, f"{type(error).__name__}: {error}"
            )
            raise
        shell.user_ns.update(kernels)
        if not shown:
            return None
        return next(iter(kernels.values())) if len(kernels) == 1 else Registry(kernels.values())

    def graph(line: str, cell: str) -> Graph | None:
        """Capture the cell's GPU work, time each node, and show the graph. Arrays stay as they are.

        %%graph [VARIABLE] [--run] [--no-time] [--mode GLOBAL|THREAD_LOCAL|RELAXED] [--quiet]
        """
        return capture_cell(shell, line, cell)

    def timeline(line: str, cell: str) -> Timeline | None:
        """Run the cell as it is, and show where its time went on the GPU and the host.

        %%timeline [VARIABLE] [--no-ops] [--no-lines] [--quiet]
        """
        return record_cell(shell, line, cell)

    def needs(line: str, cell: str) -> Any:
        """Run the cell only if these modules are installed, and otherwise say which is not.

        %%needs MODULE ...
        """
        return run_if_present(shell, line, cell)

    for magic in (cuda, graph, timeline, needs):
        shell.register_magic_function(magic, "cell")
