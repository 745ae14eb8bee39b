"""`workbench show`."""


def test_show_prints_the_verdict_and_the_leading_rows(run):
    status, out, err = run("show a.csv -n 1")
    assert (status, err) == (0, "")
    for words in ("Fastest of 2 configs: TILE=16, at 1.00 ms.", "Ties are unknown", "1 more"):
        assert words in out
    _, out, err = run("show a.csv --objective GB/s --progress")
    assert ("Highest GB/s of 2 configs: TILE=8" in out, "Reading a.csv" in err) == (True, True)


def test_a_files_text_cannot_send_control_codes(run, tmp_path):
    (tmp_path / "b.csv").write_text("T,time_ms\n\x1b[2Jx,1\ny,2\n")
    assert "\x1b" not in run("show b.csv")[1]
