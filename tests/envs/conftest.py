import os

import numpy as np
import pytest

from planax.envs import UsageError, make
from planax.envs.adapters import workers


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)


@pytest.fixture(scope="session")
def renderer():
    try:
        make("dmc_pixels/cartpole_balance")(np.zeros(1, np.int32)).close()
    except UsageError as error:
        if os.environ.get("PLANAX_REQUIRE_GL"):
            raise
        pytest.skip(str(error))
