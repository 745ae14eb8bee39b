import gzip
import json
import math
import random
import zlib

import pytest

from workbench import errors
from workbench.formats import loading, unpacking
from workbench.formats.importers import kernel_tuner
from workbench.formats.options import LoadOptions
from workbench.model.launch.config import Config

ROWS = [
    {"B": 32, "T": "é", "time": 2.0, "times": [1.0, 1.5, 3.5], "compile_time": 500, "GB/s": 7},
    {"B": 64, "T": "b", "time": "CompilationFailedConfig", "times": [0.1]},
    {"B": 96, "T": "}},", "time": 1.25e0, "power": [1, [2]], "on": True, "benchmark_time": 20},
]


def cache(rows=ROWS, keys=("B", "T"), end="}\n}", **header):
    """Return a cache laid out as Kernel Tuner writes it."""
    head = {"device_name": "GPU", "kernel_name": "k", "tune_params_keys": keys, **header}
    lines = (f'\n"{n}": {json.dumps(row, ensure_ascii=False)}' for n, row in enumerate(rows))
    return (json.dumps({**head, "cache": {}}, indent="")[:-3] + ",".join(lines) + end).encode()


def test_a_cache_becomes_a_sweep_in_seconds(load):
    sweep = load(cache())
    assert (sweep.kernel_name, sweep.device_name, sweep.emulated) == ("k", "GPU", False)
    assert (sweep.checked_against, sweep.warnings) == ("unknown", ())
    first, failed, last = sweep.trials
    assert first.config == Config({"B": 32, "T": "é"})
    assert (first.time, first.samples, first.compile_time) == (2e-3, (1e-3, 1.5e-3, 3.5e-3), 0.5)
    assert first.metrics == {"GB/s": 7}
    assert (failed.status, failed.samples) == ("compile_error", (1e-4,))
    assert last.metrics == {"power": (1, (2,)), "on": True, "benchmark_time": 0.02}
    assert sweep.best is last
    assert len(sweep.to_frame()) == 3


@pytest.mark.parametrize(
    ("results", "status", "reason"),
    [
        ({"time": "InvalidConfig"}, "invalid", "restriction"),
        ({"time": "RuntimeFailedConfig"}, "invalid", "RuntimeFailedConfig"),
        ({"time": 0.1, "__error__": "CompilationFailedConfig"}, "compile_error", "compile"),
        ({"__error__": "OtherConfig"}, "invalid", "OtherConfig"),
        ({"time": 0.1, "energy": "CompilationFailedConfig"}, "compile_error", "compile"),
        ({"time": "__import__('os')"}, "invalid", "in place of a time"),
        *(({"time": t}, "invalid", "in place") for t in (1e20, 0, -1.0, math.nan, math.inf, True)),
        ({"times": [0.0]}, "invalid", "no time"),
    ],
)
def test_a_failed_row_never_wins(load, results, status, reason):
    sweep = load(cache([{"B": 1, "times": [0.1], **results}, {"B": 2, "time": 9.0}], ["B"]))
    failed, good = sweep.trials
    assert (failed.status, math.isnan(failed.time)) == (status, True)
    assert reason in failed.reason
    assert sweep.ties == (good,)


def test_samples_stand_in_for_a_missing_time(load):
    assert load(cache([{"B": 1, "times": [1, 2, math.nan, 9]}], ["B"])).best.time == 2e-3


def test_an_empty_device_name_and_another_objective_are_said(load):
    sweep = load(cache(device_name="", objective="GB/s"))
    assert sweep.device_name == "unknown device"
    assert "tuned for 'GB/s'" in repr(sweep)


def test_any_parameter_loads(load):
    given = {"num_warps": 4, "maxnreg": 0, "ir_override": "a.ptx", "a-b": [1, [2]], "a_b": {"x": 1}}
    given |= {"2d": None, "": 1.5, "kwargs": 1, "self": 2}
    sweep = load(cache([{**given, "time": 1}], list(given)))
    kwargs = {"param_maxnreg": 0, "param_ir_override": "a.ptx", "a_b_": (1, (2,))}
    kwargs |= {"a_b": (("x", 1),), "param_2d": None, "param_": 1.5, "kwargs": 1, "self": 2}
    assert sweep.best.config == Config(kwargs, num_warps=4)
    assert "'a-b' is a_b_" in sweep.warnings[0]


@pytest.mark.parametrize(
    "end", ["}}", "}\n}\n", ",\n}\n}", "}\n}}\n}", ",", ",\n", "", "}", ",\0\0"]
)
def test_every_ending_gives_every_row(load, end):
    assert load(cache(end=end)).trials == load(cache()).trials


@pytest.mark.parametrize(
    "change",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: json.dumps(json.loads(data), indent=4, sort_keys=True).encode(),
    ],
)
def test_a_file_that_was_saved_again_is_the_same(load, change):
    assert load(change(cache())).trials == load(cache()).trials


@pytest.mark.parametrize("escaped", [False, True])
def test_a_file_cut_anywhere_keeps_its_finished_rows(load, escaped):
    data = cache([*ROWS, {"B": None, "T": 1e-30, "time": -math.inf}])
    data = data.replace("é".encode(), b"\\u00e9") if escaped else data
    trials = load(data).trials
    ends = [data.index(row) + len(row.rstrip(b",")) for row in data.split(b"\n")[-5:-1]]
    ends[-1] -= 1
    names_end = data.index(b"]") + 1
    for cut in range(names_end):
        with pytest.raises(errors.FormatError, match="is empty|not in a format|before its header"):
            load(data[:cut])
    for cut in range(names_end, len(data)):
        sweep = load(data[:cut])
        assert sweep.trials == trials[: sum(end <= cut for end in ends)]
        assert "unclosed" in sweep.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"time": 2.0', b'"time": two', "line 9 column"),
        (b',\n"1"', b'\n"1"', "Expecting ','.*line 10"),
        (b'"B": 64, ', b"", "row '1', it lacks 'B'"),
        (b"[0.1]", b'["x"]', "row '1', 'times'"),
        (b"2.0", b"9" * 5000, "damaged"),
        (b'\n"1"', b'"x": 3, "1"', "row 'x'.*not a JSON object"),
        (b'"B",\n', b"7,", "list of names"),
        (b'"cache"', b'"other"', "no 'cache'"),
        (b"}\n}", b"}\n}{}", "more text"),
        (b"[2]", b"[" * 32 + b"]" * 32, "limit of 32"),
        (b"[2]", b"[" * 1_000_000, "limit of 32"),
    ],
    ids=range(11),
)
def test_damage_is_named(load, old, new, message):
    with pytest.raises(errors.FormatError, match=message):
        load(cache().replace(old, new, 1))


def test_random_damage_gives_a_sweep_or_our_error(load):
    rng, outcomes = random.Random(0), set()
    for _ in range(1000):
        data = bytearray(rng.choice([cache(), cache(), gzip.compress(cache(), mtime=0)]))
        at = rng.randrange(len(data))
        data[at : at + rng.randrange(4)] = rng.choice([b"", b"null", b"[]", b"{}", b"\xff", b'"'])
        try:
            outcomes.add(repr(load(bytes(data))).startswith("Sweep"))
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_any_value_in_any_column_gives_a_sweep_or_our_error():
    rng, outcomes = random.Random(0), set()
    values = [
        None,
        True,
        0,
        -1,
        3,
        10**400,
        0.5,
        math.nan,
        "",
        "InvalidConfig",
        [],
        [[1]],
        {"a": []},
    ]
    columns = ["B", "num_warps", "time", "times", "compile_time", "__error__", "strategy_time"]
    for _ in range(1000):
        rows = [{"B": 1, "num_warps": 1, "time": 1.0} for _ in range(2)]
        for row in rows:
            row |= {column: rng.choice(values) for column in rng.sample(columns, 2)}
        text = cache(rows, columns[:2], objective=rng.choice(values)).decode()
        try:
            sweep = kernel_tuner.read(text, "file", LoadOptions())
            outcomes.add(sweep.best is None or 0 < sweep.best.time < math.inf)
        except errors.FormatError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("name", "rows", "timed", "lowest"),
    [
        ("convolution_A100.json.gz", 4362, 4201, 0.553600),
        ("convolution_A4000.json.gz", 4362, 4201, 1.021172),
        ("convolution_A6000.json.gz", 4362, 3889, 0.603038),
        ("convolution_MI250X.json.gz", 4362, 4362, 0.658796),
        ("gemm_RTX3090.json.gz", 17956, 17956, 5.657844),
        ("unclosed_gemm_A100.json", 898, 898, 10.159648),
    ],
)
def test_public_caches(shared, name, rows, timed, lowest):
    sweep = loading.load(shared / "sweeps" / f"kt_{name}")
    assert (len(sweep.trials), sum(t.status == "ok" for t in sweep.trials)) == (rows, timed)
    assert sweep.best.time == pytest.approx(lowest / 1000, abs=1e-9)
    assert "GFLOP/s" in sweep.best.metrics


def test_a_gzip_file_cut_anywhere_keeps_its_finished_rows(load):
    data = gzip.compress(cache([{"B": n, "time": 1 / n} for n in range(1, 50)], ["B"]))
    for cut in range(len(data) // 2, len(data), 7):
        rows = load(zlib.decompressobj(31).decompress(data[:cut])).trials
        sweep = load(data[:cut])
        assert rows
        assert (sweep.trials, sweep.warnings[-1]) == (rows, unpacking.CUT_WARNING)
