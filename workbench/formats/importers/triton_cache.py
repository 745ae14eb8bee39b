"""Triton's autotune cache: a file for each kernel and key, among the folders of compiled code."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.errors import FileAccessError, FormatError
from workbench.formats import registry, unpacking
from workbench.formats.importers.common.durations import MILLISECOND, run_time, spread_of
from workbench.formats.importers.common.json_values import expect, frozen, reading
from workbench.formats.importers.common.sweeps import Row, configs_of, imported_sweep
from workbench.formats.options import LoadOptions
from workbench.formats.paths import accessing
from workbench.formats.sweep_set import Candidate, SweepSet, select, with_warning
from workbench.model.launch.config import Config
from workbench.model.results.sweep import Sweep, Trial
from workbench.support.decoding import decoded
from workbench.support.json_fields import Record
from workbench.support.text import brief, count

# Of all the files and folders that are seen, and of the autotune files among them.
MAX_ENTRIES = 500_000
MAX_FILES = 20_000
# Enough for ~/.triton, which holds cache/<hash>/<kernel>.autotune.json.
LEVELS = 2

_SUFFIX = ".autotune.json"
_KIND = "Triton autotune file"


@registry.json_readers.register("Triton's autotune cache")
def read(document: Record, name: str, options: LoadOptions) -> SweepSet | None:
    if "configs_timings" not in document:
        return None
    options.allow(name, f"one {_KIND}")
    with reading(name, _KIND):
        sweep = _sweep(document, Path(name))
        return SweepSet({_subject(sweep, document): sweep})


# Last, since it takes any folder.
@registry.folder_readers.register(priority=-1)
def read_folder(folder: Path, options: LoadOptions) -> SweepSet:
    """Read a folder's autotune files. A damaged one is left out, with a warning."""
    name = str(folder)
    options.allow(name, "a folder", "benchmark")
    entries, problems, total = [], [], 0
    for path in _autotune_files(folder):
        try:
            with accessing("read", path):
                text = decoded(unpacking.contents(path))
            total += len(text)
            with reading(str(path), _KIND):
                document = expect(json.loads(text), dict, "it")
                sweep = _sweep(document, path)
            entries.append((_subject(sweep, document), path, sweep))
        except (FormatError, FileAccessError) as error:
            problems.append(str(error))
        if total > unpacking.MAX_BYTES:
            raise FormatError(f"The autotune files in '{name}' are {unpacking.over_the_limit()}.")
    if not entries:
        hint = "Triton writes them if TRITON_CACHE_AUTOTUNING=1 or cache_results=True."
        raise FormatError(
            f"'{name}' is a folder with no Triton autotune file (*{_SUFFIX}) to read. "
            + (problems[0] if problems else hint)
        )
    # One kernel and key has a file for each version of its source, each GPU and each Triton.
    uses = Counter(subject for subject, _, _ in entries)
    sweeps, subjects = {}, {}
    for subject, path, sweep in sorted(entries, key=lambda entry: entry[:2]):
        label = subject
        if uses[subject] > 1:
            label += f", in {path.relative_to(folder).as_posix()}"
        if problems:
            sweep = with_warning(sweep, f"Left out {count(len(problems), 'file')}. {problems[0]}")
        sweeps[label], subjects[label] = sweep, subject
    choices = [Candidate(n, s.kernel_name, label) for n, (label, s) in enumerate(sweeps.items())]
    labels = [choice.label for choice in select("benchmark", options.benchmark, choices, name)]
    selectors = "benchmark= (a number, or a part of one of these)"
    return SweepSet({label: sweeps[label] for label in labels}, selectors, subjects, len(problems))


def _autotune_files(folder: Path) -> list[Path]:
    files: list[Path] = []
    advice = "Pass a folder within it, or one file."
    for seen, entry in enumerate(_entries(str(folder), LEVELS), 1):
        if entry.name.removesuffix(".gz").endswith(_SUFFIX) and entry.is_file():
            files.append(Path(entry.path))
        if seen > MAX_ENTRIES:
            raise FormatError(f"'{folder}' is over the limit of {MAX_ENTRIES:,} entries. {advice}")
        if len(files) > MAX_FILES:
            raise FormatError(
                f"'{folder}' is over the limit of {MAX_FILES:,} autotune files. {advice}"
            )
    return sorted(files)


def _entries(folder: str, levels: int) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield entry
                # Triton writes a file in a tmp.pid_ folder, and moves it when it is whole.
                unfinished = entry.name.startswith("tmp.pid_")
                if levels and not unfinished and entry.is_dir(follow_symlinks=False):
                    yield from _entries(entry.path, levels - 1)
    except (FileNotFoundError, PermissionError):
        # A shared cache has other users' folders, and one in use changes as we look.
        if levels == LEVELS:
            raise


def _key(document: Record) -> str:
    key = frozen(document.get("key", ()))
    return f"({', '.join(map(str, key if isinstance(key, tuple) else [key]))})"


def _subject(sweep: Sweep, document: Record) -> str:
    return f"{sweep.kernel_name}, key {_key(document)}"


def _sweep(document: Record, path: Path) -> Sweep:
    pairs = expect(document.get("configs_timings"), list, "'configs_timings'")
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise ValueError("'configs_timings' is not a list of configs, each with its timings")
    configs, warnings = configs_of([_settings(config) for config, _ in pairs])
    trials = map(_trial, configs, (timings for _, timings in pairs))
    kernel, named, _ = path.name.partition(".autotune")
    method = f"reported by Triton's autotuner, for the key {_key(document)}"
    return replace(
        imported_sweep(trials, method, warnings, kernel if named else None), for_triton=True
    )


def _settings(config: Any) -> Row:
    fields = dict(expect(config, dict, "a config"))
    kwargs = expect(fields.pop("kwargs", None), dict, "a config's 'kwargs'")
    settings = kwargs | {name: value for name, value in fields.items() if value is not None}
    return {name: frozen(value) for name, value in settings.items()}


def _trial(config: Config, timings: Any) -> Trial:
    # They are the median, and the 20th and 80th percentiles. A user's do_bench may give one.
    median, *others = timings if isinstance(timings, list) and timings else [timings]
    if time := run_time(median, MILLISECOND):
        return Trial(config, "ok", reported_time=time, spread=spread_of(others, MILLISECOND))
    if median == float("inf"):
        cause = "an infinite time: it needs more than the device has, or did not compile"
    else:
        cause = f"{brief(median)} in place of a time"
    return Trial(config, "invalid", f"Triton reported {cause}.")
