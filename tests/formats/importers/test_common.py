"""What the importers of JSON have in common."""

import copy
import gc
import gzip
import json
import math
import random
import subprocess
import sys

import pytest
from formats.importers.documents import DOCUMENTS, nvbench, result, state, t4, triton
from sources import SAMPLES

import workbench as wb
from workbench import errors
from workbench.formats.loading import load_all


def test_an_option_with_no_use_is_refused(file, tmp_path):
    paths = [file(document, name) for name, document in DOCUMENTS.items()]
    paths += [SAMPLES / "sweep-v2.jsonl", SAMPLES / "graph-v2-cpu.wbl", tmp_path]
    paths.append(file({"tune_params_keys": [], "cache": {}}))
    for path in paths:
        for option in ({"time": "t"}, {"unit": "s"}, {"parameters": []}, {"decimal": ","}):
            with pytest.raises(
                errors.ArgumentValueError, match=f"no use for {next(iter(option))}="
            ):
                wb.load(path, **option)
    with pytest.raises(errors.FormatError, match="no sweep"):
        load_all(SAMPLES / "graph-v2-cpu.wbl", device="cpu")
    assert gc.isenabled()


@pytest.mark.parametrize("depth", [40, 1_000_000])
@pytest.mark.parametrize(
    ("kind", "old"), [("t4", '"B": 1'), ("triton", '"B": 1'), ("nvbench", '"value": "1"')]
)
def test_deep_nesting_is_refused(load, kind, old, depth):
    new = old.split(":")[0] + ":" + "[" * depth + "]" * depth
    with pytest.raises(errors.FormatError, match="limit of 32"):
        load(json.dumps(DOCUMENTS[kind]).replace(old, new).encode())


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_random_sweeps_are_read_as_written(file, kind):
    rng = random.Random(0)
    for _ in range(50):
        times = [rng.choice([None, 0, rng.uniform(1e-6, 1)]) for _ in range(rng.randrange(1, 9))]
        unit, scale = rng.choice([("seconds", 1), ("miliseconds", 1e3), ("ns", 1e9)])
        results = (
            result(n, (t or 0) * scale, "runtime" if t is None else "correct")
            for n, t in enumerate(times)
        )
        document = {
            "t4": t4(*results, timeunit=unit),
            "triton": triton(*([math.inf if t is None else t * 1e3] * 3 for t in times)),
            "nvbench": nvbench(k=[state(n, t) for n, t in enumerate(times)]),
        }[kind]
        sweep = wb.load(file(document, rng.choice(["a.csv", "b.gz"])))
        expected = pytest.approx([t or math.nan for t in times], nan_ok=True)
        assert [t.time for t in sweep.trials] == expected
        assert [t.config.kwargs["B"] for t in sweep.trials] == list(range(len(times)))
        assert all(bool(t.reason) == (t.status != "ok") for t in sweep.trials)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_any_value_in_any_place_gives_a_sweep_or_our_error(file, kind):
    rng, outcomes = random.Random(0), set()
    values = [
        None,
        True,
        0,
        -1,
        10**400,
        0.5,
        math.nan,
        "",
        "1e999",
        "os.x()",
        [],
        [[1]],
        {"a": []},
    ]
    for _ in range(1500):
        document = json.loads(json.dumps(DOCUMENTS[kind]))
        for parent, key in rng.sample(list(places(document)), 2):
            parent[key] = copy.deepcopy(rng.choice(values))
        try:
            sweep = wb.load(file(document))
            outcomes.add(repr(sweep) and (sweep.best is None or 0 < sweep.best.time < math.inf))
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_reading_json_does_not_import_pandas(tmp_path):
    (tmp_path / "t").write_text(json.dumps(DOCUMENTS["t4"]))
    code = "import sys, workbench as wb; wb.load(sys.argv[1]); assert 'pandas' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, tmp_path / "t"], check=True)


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_cut_gzip_file_with_no_rows_to_keep_is_refused(load, kind):
    with pytest.raises(errors.FormatError, match="gzip file: it is cut short"):
        load(gzip.compress(json.dumps(DOCUMENTS[kind]).encode())[:-20])
