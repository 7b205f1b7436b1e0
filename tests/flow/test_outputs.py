"""No failure spoils an earlier output, and no output replaces somebody else's file."""

import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from detectors import changing_sound
from matplotlib.figure import Figure
from sounds import save

import pyrospike
from pyrospike import InputError
from pyrospike.cli.main import INTERRUPTED, main
from pyrospike.common import tools
from pyrospike.common.files import write_folder, write_whole
from pyrospike.model.csnn.checkpoint import RunProgress, save_checkpoint
from pyrospike.sim.provenance import examine


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@contextmanager
def full_disk():
    """Python ignores the signal, so a longer write fails as on a full disk."""
    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


@pytest.fixture
def work(audio_design, tmp_path, monkeypatch):
    shutil.copytree(audio_design.folder, tmp_path / "design")
    shutil.copy(audio_design.folder / "model.safetensors", tmp_path / "model")
    save(tmp_path / "sound.wav", changing_sound(1))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("words", "output", "message"),
    [
        ("build model --board zedboard --goal small", "design", "File too large"),
        ("listen model sound.wav", "a.png", "File too large: 'a.png'"),
    ],
)
def test_a_full_disk(work, words, output, message, capsys):
    pyrospike.listen("model", "sound.wav", output="a.png", hop=0.1)
    earlier = contents(work)
    with full_disk():
        status = main([*words.split(), "-o", output])
    assert status == 2 and message in capsys.readouterr().err
    assert contents(work) == earlier


def test_a_disk_that_fills_within_a_folder(tmp_path):
    write_folder(tmp_path, {"a": "old", "b": "old"})
    earlier = contents(tmp_path)
    with full_disk(), pytest.raises(OSError) as raised:
        write_folder(tmp_path, {"a": "new", "b": "new" * 9999})
    assert (raised.value.filename, contents(tmp_path)) == (str(tmp_path), earlier)


def test_ctrl_c_at_any_moment_leaves_one_version_whole(tmp_path, monkeypatch):
    old, new = {"a": b"old", "gone": b"old", "b/c": b"old"}, {"a": b"new", "b/c": b"new"}
    replace, found = Path.replace, []
    for moment in range(7):
        write_folder(tmp_path, old)
        calls = iter(range(99))

        def interrupted(self, target, calls=calls, moment=moment):
            if next(calls) == moment:
                raise KeyboardInterrupt
            return replace(self, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupted)
            write_folder(tmp_path, new)
        found.append({k: v for k, v in contents(tmp_path).items() if k != ".pyrospike-files"})
    assert found == [old] * 4 + [new] * 3


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("exit 1", 2, "verilator failed with status 1"),
        ("kill -INT $PPID; exec sleep 9", INTERRUPTED, "interrupted"),
    ],
)
def test_a_tool_that_fails_or_is_interrupted(
    work, script, status, message, capsys, monkeypatch, tmp_path_factory
):
    write_whole(work / "design/report/report.html", examine(work / "design").digest)
    earlier = contents(work)
    (tool := tmp_path_factory.mktemp("tools") / "verilator").write_text(f"#!/bin/sh\n{script}\n")
    tool.chmod(0o755)
    monkeypatch.setattr(tools, "find_tool", lambda name: tools.Tool(tool, "9.0"))
    monkeypatch.setenv("PYROSPIKE_CACHE", str(tool.parent))
    tools.require_tool.cache_clear()
    # A shell's background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["verify", "design", "--limit", "1", "--no-cocotb"]) == status
    finally:
        signal.signal(signal.SIGINT, handler)
        tools.require_tool.cache_clear()
    assert message in capsys.readouterr().err
    assert contents(work) == earlier
    # Yosys compares the mapped files meanwhile, and may finish.
    assert {path.parts[-3] for path in tool.parent.rglob(".complete")} <= {"equivalence"}


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.PDF"])
def test_listen_replaces_only_its_own_plot(work, name):
    for _ in range(2):
        pyrospike.listen("model", "sound.wav", output=name)
    Figure().savefig(name)
    theirs = contents(work)
    with pytest.raises(InputError, match=f"{name}: exists, and pyrospike did not write it"):
        pyrospike.listen("model", "sound.wav", output=name)
    assert contents(work) == theirs


def test_train_takes_only_its_own_checkpoint(work):
    optimizer = torch.optim.Adam((layer := torch.nn.Linear(1, 1)).parameters())
    optimizer.param_groups[0]["peak"] = 1.0
    save_checkpoint(work / "new.checkpoint", RunProgress("run"), layer, optimizer)
    with pytest.raises(InputError, match="nowhere: no such folder"):
        pyrospike.train("csnn", "nowhere", "new")
    torch.save(layer.state_dict(), "new.checkpoint")
    with pytest.raises(InputError, match=r"new\.checkpoint: exists, and pyrospike did not"):
        pyrospike.train("csnn", "nowhere", "new")


def test_pack_replaces_only_an_image(work):
    pyrospike.build("model", "design", board="pynq-z2", goal="small", loadable=True)
    for _ in range(2):
        pyrospike.pack("model", "design", "ours.bin")
    Path("disk.image").write_bytes(bytes(999))
    with pytest.raises(InputError, match="did not write it"):
        pyrospike.pack("model", "design", "disk.image")


@pytest.mark.parametrize("name", ["README.md", "report/junit.xml", "rtl/pyrospike_top.v/notes"])
def test_build_stops_at_a_foreign_file(work, name):
    (mine := Path("project", name)).parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        pyrospike.build("model", "project", board="pynq-z2", goal="small")
    assert contents(work / "project") == {name: b"mine"}
