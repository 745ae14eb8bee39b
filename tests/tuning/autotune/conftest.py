from unittest import mock

import pytest

from workbench.tuning.autotune import key_sweep, winner_cache


@pytest.fixture
def sweeps(monkeypatch, tmp_path):
    """Counts the sweeps that really run, and keeps this test's cached winners from the others'."""
    cached_sweep = winner_cache.cached_sweep

    def private(kernel, device, configs, context, sweep_now):
        return cached_sweep(kernel, device, configs, (context, str(tmp_path)), sweep_now)

    monkeypatch.setattr(winner_cache, "cached_sweep", private)
    with mock.patch.object(key_sweep, "run", wraps=key_sweep.run) as run:
        yield run
