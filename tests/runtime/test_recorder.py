import pytest
from sources import factor

import workbench as wb


def test_the_log_holds_each_launch_as_it_ran(cmd):
    with wb.record() as log:
        cmd.launch()
        cmd.set_param_by_name("a", 3.0)
        cmd.launch()
        cmd.kernel[4](5.0, cmd.args["x"], cmd.args["y"], 1000)
        wb.launch(cmd.kernel, 4, list(cmd.args.values()), record_cmd=True)
    cmd.launch()
    assert [entry.args["a"] for entry in log] == [2, 3, 5]
    assert log.to_frame().kernel.tolist() == ["saxpy"] * 3
    log[0].launch()
    log[1].set_param_by_name("a", 100.0)
    assert (factor(cmd), cmd.args["a"]) == (15, 3)
    log.clear()
    assert (len(log), len(log.to_frame())) == (0, 0)


def test_only_launches_that_run_are_noted(cmd):
    with wb.record() as outer:
        with wb.capture() as graph:
            cmd.launch()
        wb.measure(cmd)
        assert len(outer) == 0
        with wb.record() as inner:
            graph.launch()
        for entry in outer:
            entry.launch()
    assert (len(outer), len(inner), type(inner[0])) == (2, 1, wb.Launch)


def test_what_a_hook_launches_is_part_of_its_launch(cmd):
    values = list(cmd.args.values())
    cmd.set_config(wb.Config({}, pre_hook=lambda meta: cmd.kernel[4](*values)))
    with wb.record() as log:
        cmd.launch()
        wb.measure(cmd)
    (entry,) = log
    entry.launch()
    assert factor(cmd) == 8


def test_a_full_log_counts_what_it_drops(cmd):
    with wb.record(limit=2) as log:
        cmd.launch()
        cmd.launch()
        with pytest.warns(wb.WorkbenchWarning, match="full at 2"):
            cmd.launch()
        cmd.launch()
    assert (len(log), log.dropped, factor(cmd)) == (2, 2, 8)


def test_an_error_stops_the_recorder(cmd):
    with pytest.raises(ZeroDivisionError), wb.record() as log:
        cmd.launch(1 / 0)
    cmd.launch()
    assert len(log) == 0
