"""The launch log and the graph."""

import pytest
from sources import factor, gpu_only, marked

import workbench as wb


@pytest.fixture
def log(cmd):
    other = wb.kernel("__global__ void other() {}")
    x, y = cmd.args["x"], cmd.args["y"]
    with wb.record() as log:
        cmd.launch()
        other[1]()
        cmd.launch()
        wb.launch(cmd.kernel, 1000, [10.0, x.copy(), y, 1000], block_dim=128)
    return log


def test_the_log_says_what_changed_and_filters(use, log):
    changed = "a: 2.0 → 10.0; x: another array; block: 256 → 128; grid: 4 → 8"
    user = use(log)
    assert [row[-1] for row in user.rows("launches")] == ["its first launch"] * 2 + [
        "nothing",
        changed,
    ]
    assert log.to_frame()["changed"][3] == changed
    user.type("Filter launches", "saxpy block>128")
    assert user.panel.tables["launches"]["number"].tolist() == [0, 2]
    user.type("Filter launches", "blok=1")
    assert "Did you mean 'block'" in user.errors


def test_a_logged_launch_opens_and_replays_and_the_record_stays_true(use, log, cmd):
    user = use(log)
    user.pick(3)
    user.press("Replay")
    user.type("a", "100")
    user.press("Replay")
    assert (factor(cmd), log[3].args["a"]) == (14 + 10 + 100, 10)
    log.clear()
    user.refresh()
    assert (user.enabled("Replay"), "log is empty" in user.text, user.errors) == (False, True, "")


def test_a_graph_replays_whole_and_its_nodes_are_edited_in_place(use, cmd):
    with wb.capture() as graph:
        wb.fill(cmd.args["y"], 0)
        cmd.launch()
        cmd.launch()
    assert graph.edges == ((0, 1), (1, 2))
    assert graph.to_frame()["after"].tolist() == [(), (0,), (1,)]
    user = use(graph)
    user.press("Replay")
    user.pick(2, within="rect")
    user.type("a", "5")
    user.type("block", "50")
    user.press("Replay")
    assert (factor(cmd), graph.nodes[2].block_dim) == (7, 50)
    assert user.panel.tables["replays"]["edited"][0].startswith("#2 a: 2.0 → 5.0; #2 block")
    assert user.rows("nodes")[2][3:5] == ["20", "50"]
    user.pick(0)
    assert "Only a kernel" in user.text
    graph.close()
    user.refresh()
    assert (user.enabled("Replay"), "It has been closed" in user.text) == (False, True)


def test_a_long_graph_is_drawn_a_page_at_a_time(use, cmd):
    with wb.capture() as graph:
        for _ in range(1200):
            cmd.launch()
    user = use(graph)
    user.press("Last page")
    assert [int(each["data-pick"]) for each in user.dom.select("rect[data-pick]")] == list(
        range(1185, 1200)
    )
    user.press("Replay")
    assert factor(cmd) == 2400


def test_a_long_name_leaves_room_for_the_other_columns(use, device):
    name = f"first_{'x' * 90}_last"
    with wb.capture() as graph:
        wb.kernel(f"__global__ void {name}() {{}}")[1]()
    (cell,) = use(graph).dom.select(f'td [title="{name}"]')
    assert (cell.text[:6], cell.text[-5:], len(cell.text)) == ("first_", "_last", 44)


@marked(gpu_only)
def test_a_forked_graph_has_its_real_edges(use, cmd, device, xp):
    side = device.create_stream()
    with wb.capture() as graph:
        cmd.launch()
        main = xp.cuda.get_current_stream()
        side.wait_event(main.record())
        cmd.launch(stream=side)
        xp.zeros(4, "f4")
        main.wait_event(side.record())
        cmd.launch()
    assert graph.edges == ((0, 1), (0, 2), (1, 3), (2, 3))
    user = use(graph)
    user.press("Replay")
    assert (factor(cmd), "another library's nodes" in user.text) == (6, True)


def test_a_replays_outcome_stays_with_its_own_row(use, log):
    user = use(log)
    user.press("Replay")
    user.pick(1)
    assert (user.rows("outputs"), "Replay 1" in user.panel.static_copy()["text/html"]) == (
        [],
        False,
    )
    assert user.panel.tables["replays"]["of"].tolist() == ["#0"]


def test_a_graphs_filter_follows_edits(use, cmd):
    with wb.capture() as graph:
        cmd.launch()
        cmd.launch()
    user = use(graph)
    user.type("Filter nodes", "block=256")
    graph.nodes[0].block_dim = 64
    user.refresh()
    assert [row[0] for row in user.rows("nodes")] == ["1"]
