"""A regression that has passed is spared only while nothing that it read has changed."""

from dataclasses import replace

import pytest
from small_cores import codes_for, edited

from pyrospike.common.tools import require_tool
from pyrospike.sim import reuse
from pyrospike.sim.bench.job import Job
from pyrospike.sim.outputs import JUNIT, LOG
from pyrospike.sim.regression import outcomes_in


@pytest.fixture
def job(small_core):
    design = small_core("mlccnn")
    return Job(design, codes_for(design.network, 3), {})


@pytest.fixture
def is_reused(tmp_path, monkeypatch):
    """Runs a stand-in for the regression, which writes `outcome` into its one test."""
    require_tool("verilator")
    monkeypatch.setenv("PYROSPIKE_CACHE", str(tmp_path / "cache"))

    def run(job, only=None, outcome=""):
        def regression(job, output, only):
            (output / JUNIT).write_text(f'<testcase name="a">{outcome}</testcase>')
            (output / LOG).touch()
            return outcomes_in(output)

        monkeypatch.setattr(reuse, "run_regression", regression)
        (tmp_path / JUNIT).unlink(missing_ok=True)
        outcomes, reused = reuse.run_or_reuse(job, tmp_path, only)
        assert outcomes == [{"test": "a", "failure": "failed" if outcome else None}]
        return reused

    return run


def test_a_pass_is_kept_and_a_failure_is_not(job, is_reused):
    assert [is_reused(job, outcome="<failure />") for _ in range(2)] == [False, False]
    assert [is_reused(job), is_reused(job)] == [False, True]


def test_any_change_runs_it_again(job, is_reused, tmp_path, monkeypatch):
    assert not is_reused(job, only="identity") and not is_reused(job)
    other = edited(job.design, tmp_path / "other", "pyrospike_top.v", "endmodule", " endmodule")
    for change in {"design": other}, {"codes": job.codes[::-1]}, {"reference": {"a": job.codes}}:
        assert not is_reused(replace(job, **change))
    monkeypatch.setenv("COCOTB_TEST_FILTER", "identity")
    assert not is_reused(job)
    for name, value in ("source_digest", lambda: b"later"), ("version", lambda _: "99"):
        monkeypatch.setattr(reuse, name, value)
        assert not is_reused(job)
