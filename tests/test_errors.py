"""Errors say what to write, and point at the user's own code."""

import numpy as np
import pytest

import workbench as wb
from workbench import errors


def test_errors_say_what_to_write(cmd, tmp_path):
    with pytest.raises(errors.ArgumentTypeError, match=r"xp\.asarray"):
        cmd.set_param_by_name("x", [1.0, 2.0])
    with pytest.raises(errors.UnknownNameError, match="only if the config sets it"):
        cmd.set_dim(lambda meta: meta["LANES"])
    with pytest.raises(errors.ArgumentValueError, match=r"promises a \.xlsx file"):
        wb.save(cmd, tmp_path / "results.xlsx")
    with pytest.raises(errors.CompileError) as caught:
        wb.kernel("__global__ void k(int* y) { *y = threadidx.x; }")
    assert "does not cover" not in str(caught.value)


def test_a_notebooks_traceback_has_only_the_users_frames(saxpy, capsys):
    shell = pytest.importorskip("IPython").InteractiveShell.instance(colors="nocolor")
    try:
        shell.user_ns.update(saxpy=saxpy, x=np.zeros(4))
        shell.run_cell("def mine(): saxpy[1](1.0, x, x, 4)\nmine()")
    finally:
        shell.clear_instance()
    shown = capsys.readouterr().out
    assert ("in mine" in shown, "ArgumentTypeError: Kernel 'saxpy'" in shown) == (True, True)
    assert ("binder.py" in shown, "interactiveshell.py" in shown) == (False, False)
