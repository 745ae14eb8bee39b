"""Small T4, Triton and NVBench documents."""

import math


def result(size, time, invalidity="correct", unit="", **more):
    return {
        "configuration": {"B": size},
        "times": {},
        "invalidity": invalidity,
        "correctness": int(invalidity == "correct"),
        "measurements": [{"name": "time", "value": time, "unit": unit}],
        **more,
    }


def t4(*results, **metadata):
    metadata = {"timeunit": "miliseconds", **metadata}
    return {"schema_version": "1.0.0", "metadata": metadata, "results": list(results)}


def triton(*timings, key=(64, "torch.float32"), **fields):
    fields = {"num_warps": 4, "num_ctas": 1, "num_stages": 2, "maxnreg": None, **fields}
    configs = ({"kwargs": {"B": n}, "pre_hook": None, **fields} for n in range(len(timings)))
    return {"key": key, "configs_timings": list(zip(configs, timings, strict=True))}


def summary(tag, value, name=None, hint=None):
    data = [{"name": "value", "type": "float64", "value": repr(value)}]
    return {"tag": f"nv/{tag}", "name": name, "hint": hint, "data": data}


def state(size, time, device=0, clock="cold/time/gpu"):
    axes = [{"name": "B", "type": "int64", "value": str(size)}]
    found = {"device": device, "axis_values": axes, "is_skipped": time is None}
    if time is None:
        return found | {"summaries": None, "skip_reason": "Too big."}
    noise = summary(f"{clock}/stdev/relative", 0.25, "Noise", "percentage")
    rate = summary("cold/bw/global/bytes_per_second", 5e9, "GlobalMem BW", "byte_rate")
    return found | {"summaries": [summary(f"{clock}/mean", time), noise, rate]}


def nvbench(**benchmarks):
    devices = [{"id": 0, "name": "Big A100"}, {"id": 1, "name": "Small T4"}]
    return {
        "devices": devices,
        "benchmarks": [{"name": name, "states": states} for name, states in benchmarks.items()],
    }


RICH = result(1, 2.0, times={"compilation": 500, "framework": 20, "runtimes": [1, 2, 4]})
RICH["measurements"].append({"name": "power", "value": 70, "unit": "W"})


DOCUMENTS = {
    "t4": t4(RICH, result(2, 0, "compile", status="crashed", reason="x", objectives=["time"])),
    "triton": triton([2.0, 1.0, 4.0], [math.inf] * 3),
    "nvbench": nvbench(
        none=[state(1, None)], copy=[state(1, 2.0), state(2, None), state(1, 4.0, device=1)]
    ),
}
