"""A dispatch's panel."""

from sources import SAMPLES

import workbench as wb


def test_each_tab_and_the_report(use, tmp_path):
    dispatch = wb.load(SAMPLES / "dispatch-v1.wbd.gz")
    user = use(dispatch)
    assert (user.verdict, len(user.rows("rule"))) == (dispatch.verdict, len(dispatch.rule))
    assert user.rows("sizes")[0][1] == "tuned"
    user.press("Number of configs")
    assert "behind the best" in user.text
    user.type("at", "n = 1,024")
    assert ("Fastest of" in user.text, user.errors) == (True, "")
    wb.save(dispatch, tmp_path / "report.html")
    assert "What each further config buys" in (tmp_path / "report.html").read_text()
    assert wb.plot(dispatch).axes
