"""The Profile button, and a profile's panel."""

from dataclasses import replace

import pytest
from sources import recorded_profile

import workbench as wb
from workbench.analysis.diagnosis import of_several
from workbench.model.results.profile import Experiment
from workbench.widgets.tools import profile as tool

pytestmark = pytest.mark.cpu


@pytest.fixture(autouse=True)
def on_the_cpu():
    wb.set_device("cpu")


def test_each_tab_of_a_measured_profile(use):
    user = use(recorded_profile("unpadded_tile"))
    assert user.verdict == "Memory-bound: line 11 reads shared memory with 32-way bank conflicts."
    expected = {
        "Causes": "about 2.1× as fast without it",
        "Source": "32-way bank conflict",
        "Stalls": "queueing for shared memory",
        "Memory": "256 MiB read",
        "Roofline": "no floating-point arithmetic",
        "Metrics": "dram__bytes_read.sum",
    }
    for tab, words in expected.items():
        user.press(tab)
        assert (words in user.text, user.errors) == (True, "")


def test_source_and_sass_lead_to_each_other(use):
    user = use(recorded_profile("unpadded_tile"))
    user.pick(11)
    picked = [row.get_text() for row in user.dom.select('[aria-label="SASS"] .wb-picked')]
    assert sum("LDS" in each for each in picked) == 4
    user.pick(9, within='[aria-label="SASS"] tr')
    assert "__syncthreads" in user.dom.select_one('[aria-label="source"] .wb-picked').get_text()


def test_a_users_text_stays_text(use):
    profile = recorded_profile("unpadded_tile")
    hostile = replace(profile, kernel_name="<img>", source=profile.source.replace("slow", "<img>"))
    user = use(of_several(hostile, [hostile, profile]))
    user.press("Source")
    assert (user.dom.select("img"), user.text.count("<img>") >= 3) == ([], True)


def test_a_kernel_is_picked_among_several(use):
    first, second = map(recorded_profile, ("serial_section", "healthy_scale"))
    user = use(of_several(first, [first, second]))
    assert user.verdict.startswith("serial_section (1 of 2 kernels, 77% of their time). Latency")
    user.pick(1, within='[aria-label="kernels"] tr')
    assert user.verdict.startswith("scale. Memory-bound")


def test_a_launchs_profile_goes_out_of_date_and_the_next_says_what_changed(use):
    user = use(wb.library["stencil"].record(BX=1, BY=32))
    user.press("Profile")
    assert user.verdict.startswith("Not measured: line")
    user.type("block", "32, 8")
    assert user.verdict.startswith("Out of date")
    user.press("Profile")
    assert "only the last one has uncoalesced access" in user.text


def test_apply_gives_the_launch_the_settings(use, monkeypatch):
    measured, cmd = recorded_profile("sixteen_blocks"), wb.library["softmax"].record()
    tried = Experiment("softmax", {"num_warps": 2}, (48,), 1e-5, 1e-4)
    found = replace(measured, causes=(measured.causes[0]._replace(experiment=tried, gain=10),))
    monkeypatch.setattr(tool, "profile", lambda *_, **__: found)
    user = use(cmd)
    user.press("Profile")
    assert "With num_warps=2, grid=48 it gave the same answer in 10.0 µs" in user.text
    user.press("Apply")
    assert (cmd.block_dim, cmd.bounds.blocks, user.verdict[:11]) == (64, 48, "Out of date")
    with pytest.raises(wb.errors.ArgumentValueError, match="tried on 'softmax'"):
        tried.apply(wb.library["saxpy"].record())


def test_a_graphs_node_and_two_trials_are_profiled(use):
    cmd = wb.library["stencil"].record(BX=1, BY=32)
    with wb.capture() as graph:
        wb.fill(cmd.args["out"], 0)
        cmd.launch()
    user = use(graph)
    user.press("Profile")
    assert "32 sectors per request" in user.verdict
    user = use(wb.tune(cmd, wb.Space(BX=[1, 32], BY=[32]), progress=False))
    user.pick(0)
    user.pick(1, second=True)
    user.press("Profile both")
    assert "has uncoalesced access" in user.text
