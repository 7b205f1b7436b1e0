import os
from pathlib import Path

import pytest

pytest_plugins = ["detectors", "small_cores"]


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings and tables, named by PYROSPIKE_DATA."""
    folder = os.environ.get("PYROSPIKE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set PYROSPIKE_DATA to its folder")
    return Path(folder).resolve()
