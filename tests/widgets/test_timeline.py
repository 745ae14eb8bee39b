"""A timeline's panel."""

import pytest

import workbench as wb


@pytest.fixture
def user(use):
    return use(wb.teaching.recorded_timeline())


def span(user):
    return wb.plot(user.panel, "events").axes[0].get_xlim()


def test_zooming_and_moving_stay_within_the_recording(user):
    whole = span(user)[1]
    user.press("Zoom in")
    assert span(user) == pytest.approx((whole / 3, 2 * whole / 3))
    for _ in range(2):
        user.press("›")
    assert span(user) == pytest.approx((2 * whole / 3, whole))
    user.press("Show all")
    assert (span(user), user.errors) == ((0, whole), "")


def test_a_row_and_its_events_lead_to_each_other(user):
    user.pick(0)
    assert len(user.dom.select("rect.wb-pink")) == 24
    user.press("Previous")
    assert "24 of 24" in user.dom.select_one(".wb-event").text
    assert "loss.backward()" in user.dom.select_one(".wb-event").text
    user.press("Lines")
    user.pick(user.dom.select("rect.wb-box.wb-grey[data-pick]")[0]["data-pick"], within="rect")
    assert "cuMemcpyHtoDAsync" in user.dom.select_one(".wb-event").text
    user.press("Zoom in")
    user.pick(user.dom.select("rect.wb-amber[data-pick]")[0]["data-pick"], within="rect")
    assert "tokens = text.cuda()" in user.dom.select_one("tr.wb-picked").text


def test_an_idle_row_shows_its_longest_stretch(user):
    user.press("Idle")
    user.pick(2)
    start, end = wb.teaching.recorded_timeline().idle_stretches[2].longest
    assert span(user) == pytest.approx((1e-9 * (2 * start - end), 1e-9 * (2 * end - start)))


def test_an_empty_one_says_so(use):
    wb.set_device("cpu")
    user = use(wb.timeline(lambda: None))
    assert (user.verdict[:29], user.errors) == ("No work on the CPU device was", "")


def test_open_lifts_the_picked_launch_and_leads_back(use, cmd):
    def step():
        for a in (3.0, 5.0):
            cmd.set_param_by_name("a", a)
            cmd.launch()

    user = use(wb.timeline(step))
    user.pick(0)
    user.press("Next")
    assert "wb.lift(step, 'saxpy', occurrence=1)" in user.text
    user.press("Open")
    assert (user.dom.select_one("input[aria-label=a]")["value"], user.errors) == ("5.0", "")
    user.press("Replay")
    assert ("Launch" in user.text, user.errors) == (True, "")
    user.press("‹ Timeline")
    del step
    user.press("Previous")
    assert "To open it as a launch:" in user.text
