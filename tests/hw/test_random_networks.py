"""`benchmarks/random_networks.py` runs many more seeds."""

import pytest
from networks import check_random_design


@pytest.mark.parametrize("seed", [1, 4, 5, 6, 9, 15])
def test_verilog_integer_model_and_snntorch_agree(seed, tmp_path):
    check_random_design(seed, tmp_path)
