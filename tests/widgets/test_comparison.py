"""The panels of comparisons, of metrics, and of a file that is still being written."""

import json

import workbench as wb

HEAD = '{"device_name": "%s", "kernel_name": "k", "tune_params_keys": ["N"], "cache": {\n'


def row(n, time):
    fields = {"N": n, "time": time, "times": [time] * 5, "watts": 100 - 10 * n}
    return f'"{n}": {json.dumps(fields)},\n'


def cache(path, device, times):
    path.write_text(HEAD % device + "".join(row(n, time) for n, time in enumerate(times)))
    return wb.load(path)


def test_a_comparison_across_gpus(use, tmp_path):
    a, b = cache(tmp_path / "a", "X", [1, 2, 1.2]), cache(tmp_path / "b", "<Y>", [3, 1, 1.2])
    user = use(wb.compare(a, b))
    assert user.rows("portability") == [
        ["best of X", "1.00×", "3.00×", "N=0"],
        ["best of <Y>", "2.00×", "1.00×", "N=1"],
        ["best compromise", "1.20×", "1.20×", "N=2"],
    ]
    assert [cells[0] for cells in user.rows("differences")] == ["slower", "faster", "same"]
    user.type("Filter differences", "ratio<1")
    assert user.panel.tables["differences"].N.tolist() == [1]
    assert len(user.dom.select("svg [data-pick]")) == 1
    assert "worst slowdown of 1.20×" in use(wb.compare(a, b).portability).text


def test_a_comparison_of_timings(use, cmd):
    timing = wb.measure(cmd)
    user = use(wb.compare(timing, timing))
    assert ("B is the same as A." in user.text, user.errors) == (True, "")
    assert wb.plot(user.panel).axes


def test_a_growing_file_is_followed_until_it_is_closed(use, tmp_path):
    path = tmp_path / "running.json"
    first = cache(path, "X", [3, 2])
    user = use(first)
    user.type("rank by", "watts")
    user.pick(1)
    assert "So far: Lowest watts of 2 configs: N=1" in user.text
    with path.open("a") as file:
        file.write(row(2, 5) + row(3, 1)[:20])
    user.until("Lowest watts of 3 configs: N=2")
    assert user.dom.select_one("tr.wb-picked")["data-pick"] == "2"
    user.press("Metrics")
    assert "watts against time" in user.text
    path.write_text(path.read_text()[:-20] + row(3, 1)[:-2] + "}}")
    user.until("of 4 configs")
    assert ("So far" in user.text, len(first.trials), len(user.panel.sweep.trials)) == (False, 2, 4)
