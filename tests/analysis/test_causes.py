"""The rules, on counters and samples that were recorded on a GPU."""

import random
from dataclasses import replace

import pytest
from sources import SAMPLES, recorded_profile

import workbench as wb
from workbench.analysis.diagnosis import diagnosed
from workbench.analysis.roofline import roofline_of
from workbench.model.results import metrics

# The planted cause, and what its fix gained on the same GPU.
PLANTED = {
    "transpose_by_columns": ("uncoalesced", 5.49),
    "unpadded_tile": ("bank_conflicts", 2.25),
    "branch_by_lane": ("divergence", 3.78),
    "layer_norm_in_doubles": ("fp64", 3.68),
    "doubles_and_conflicts": ("fp64", 2.47),
    "global_histogram": ("atomics", 57.4),
    "register_cap": ("local_memory", 10.2),
    "sixteen_blocks": ("small_grid", 12.8),
    "one_warp_blocks": ("low_occupancy", 4.96),
    "oversized_shared_memory": ("low_occupancy", 2.82),
    "serial_section": ("barrier", 6.52),
    "one_block_too_many": ("tail_wave", 1.44),
}
NAMES = sorted(path.name.partition(".")[0] for path in (SAMPLES / "profiles").iterdir())


def again(name, **changes):
    return diagnosed(replace(recorded_profile(name), **changes))


@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_cause_comes_first_with_its_line_and_about_its_gain(name):
    profile, (kind, gain) = again(name), PLANTED[name]
    cause, texts = profile.causes[0], profile.source.split("\n")
    assert (cause.kind, 0.5 < cause.gain / gain < 2) == (kind, True)
    assert bool(cause.lines) == ("// slow" in profile.source)
    assert all(texts[line - 1].endswith("// slow") for line in cause.lines[:1])
    assert [each.gain for each in profile.causes] == sorted(
        (c.gain for c in profile.causes), reverse=True
    )


@pytest.mark.parametrize("name", PLANTED)
def test_the_cause_shows_without_lines_as_for_another_librarys_kernel(name):
    cause = again(name, instructions=(), accesses=(), active_lanes={}).causes[0]
    assert (cause.kind, cause.lines) == (PLANTED[name][0], ())


def test_verdicts():
    assert again("transpose_by_columns").verdict == (
        "Memory-bound: line 12 writes 32 sectors per request, where 4 would do."
    )
    assert again("triton_column").verdict.startswith("Memory-bound: line 11 reads 32 sectors")
    assert again("sixteen_blocks").verdict == (
        "Latency-bound: the grid has 16 blocks, so 116 of 132 SMs are idle."
    )
    assert "48 KiB of shared memory" in again("oversized_shared_memory").verdict
    assert again("healthy_scale").verdict == (
        "Memory-bound: it runs at 88% of the peak of DRAM, which is the hardware's limit."
    )


@pytest.mark.parametrize("name", [each for each in NAMES if each.startswith(("healthy", "fixed"))])
def test_a_healthy_kernel_gets_no_advice(name):
    assert again(name).causes == ()


def test_a_fault_that_costs_nothing_is_no_cause():
    profile = again("doubles_and_conflicts")
    assert max(each.bank_conflicts or 0 for each in profile.lines) == 4
    assert [each.kind for each in profile.causes] == ["fp64"]


def test_more_blocks_are_not_advised_for_a_queue_of_atomics():
    assert [each.kind for each in again("atomic_per_element").causes] == ["atomics"]


def test_float64_code_that_never_runs_is_no_cause():
    code = recorded_profile("layer_norm_in_doubles").instructions
    idle = tuple(
        each._replace(counts=each.counts._replace(executed=0)) if each.kind == "float64" else each
        for each in code
    )
    assert again("layer_norm_in_doubles", instructions=idle).causes == ()


def test_any_metrics_may_be_missing():
    chance = random.Random(0)
    for name in NAMES:
        whole = recorded_profile(name)
        for share in (0, 0.3, 0.6, 0.9):
            kept = {k: v for k, v in whole.metrics.items() if chance.random() < share}
            profile = diagnosed(replace(whole, metrics=kept))
            assert profile.verdict.endswith(".")
            assert "nan" not in str(profile).split()
            assert all(each.gain is None or 1 <= each.gain < 1e4 for each in profile.causes)


def test_a_tensor_core_kernel_is_set_against_the_tensor_cores_roof():
    seconds, _, bandwidth, kinds = roofline_of(recorded_profile("healthy_triton_product"))
    (used,) = (each for each in kinds if each.operations)
    assert (used.name, used.operations) == ("float16 tensor cores", 2 * 4096**3)
    assert used.operations / seconds / used.peak == pytest.approx(0.86, abs=0.01)
    assert bandwidth == pytest.approx(4.8e12, rel=0.01)
    assert [each.name for each in kinds] == ["float32", "float64", "float16 tensor cores"]


def test_the_roof_of_idle_tensor_cores_is_that_of_dense_matrices():
    def per_cycle(name):
        profile = recorded_profile(name)
        return roofline_of(profile).kinds[-1].peak / profile.metrics[metrics.CLOCK]

    assert per_cycle("healthy_arithmetic") == pytest.approx(
        per_cycle("healthy_triton_product"), rel=0.02
    )


def test_two_profiles_say_why_one_is_faster():
    slow, fast = again("layer_norm_in_doubles"), again("fixed_layer_norm_in_doubles")
    compared = wb.compare(slow, fast, names=["before", "after"])
    assert (compared.removed, compared.added, round(compared.speedup, 1)) == (("fp64",), (), 3.7)
    assert compared.verdict.startswith("after is 3.68 times as fast")
    assert compared.verdict.endswith("it is free of the other's float64 arithmetic.")
    frame = compared.to_frame().set_index("figure")
    assert (frame.a["time"], frame.b["time"]) == (slow.time, fast.time)
    assert "it has 4% of the instructions" in wb.compare(fast, replace(slow, causes=())).verdict
    assert "take the same time" in wb.compare(fast, fast).verdict
    with pytest.raises(wb.errors.ArgumentTypeError, match="two profiles, timelines"):
        wb.compare(slow, fast, fast)
