import workbench as wb


def sweep_of(*samples):
    trials = tuple(wb.Trial(wb.Config({"A": n}), "ok", samples=s) for n, s in enumerate(samples))
    return wb.Sweep(trials, "k", "a GPU", False, "made up for a test", "expected")


def test_ties_are_those_that_noise_cannot_tell_apart():
    sweep = sweep_of((1.2,) * 5, (1.0,) * 5, (1.01,) * 5, (0.9, 1.1, 1.3, 1.3, 1.4))
    assert [trial.config.kwargs["A"] for trial in sweep.ties] == [1, 2, 3]
    assert "A=1, at 1.00 s.\n2 others cannot be told from it." in repr(sweep)
    assert sweep.to_frame().tie.tolist() == [False, True, True, True]


def test_an_empty_sweep_has_no_winner():
    assert (sweep_of().best, len(sweep_of().to_frame())) == (None, 0)
