"""Arrays other than PyTorch's can leave their memory too. tests/libraries has the tensors."""

import numpy as np
import pytest
from sources import cpu_only, gpu_only, listed, marked

import workbench as wb
from workbench import errors


@marked(cpu_only)
def test_a_numpy_array_whose_base_was_resized_is_refused(cmd):
    base = np.zeros(1000, "f4")
    cmd.set_param_by_name("y", base[:])
    with wb.capture() as graph:
        wb.fill(base[:10], 1)
    base.resize(10, refcheck=False)
    for work in (cmd, graph):
        with pytest.raises(errors.InvalidLaunchError, match="has been resized"):
            work.launch()


@marked(gpu_only)
def test_an_interface_that_names_other_memory_now_is_refused(cmd, xp):
    class Growing:
        array = xp.zeros(1000, "f4")

        @property
        def __cuda_array_interface__(self):
            return self.array.__cuda_array_interface__

    cmd.set_param_by_name("y", holder := Growing())
    cmd.launch()
    holder.array = xp.zeros(1000, "f4")
    with pytest.raises(errors.InvalidLaunchError, match="'y' of 'saxpy'.*other memory"):
        cmd.launch()
    cmd.set_param_by_name("y", holder)
    cmd.launch()
    assert listed(holder.array)[:3] == [0, 2, 4]
