"""Fixtures that record and sweep a kernel of a few lines."""

import re

import numpy as np
import pytest

import workbench as wb


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def record(xp):
    """Each thread has an index `i`, and `V` picks the variant. Host arrays go to the device."""

    def record(source, *arguments, threads=None, start=0, **options):
        index = "#define i (int)(blockIdx.x * blockDim.x + threadIdx.x)\n"
        includes = "".join(re.findall(r"#include <.*>\n", source))
        kernel = wb.kernel(includes + index + source, defines={"V": start}, **options)
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        values = [xp.asarray(each) if isinstance(each, np.ndarray) else each for each in arguments]
        threads = threads or arrays[-1].size
        return wb.launch(kernel, threads, values, block_dim=min(threads, 64), record_cmd=True)

    return record


@pytest.fixture
def statuses():
    """Sweeps `V` in this process, and gives the status of each trial. Pruned ones are right."""

    def statuses(cmd, variants, **options):
        options = {"isolate": False, "progress": False} | options
        sweep = wb.tune(cmd, wb.Space(V=variants), **options)
        return [trial.status.replace("pruned", "ok") for trial in sweep.trials]

    return statuses
