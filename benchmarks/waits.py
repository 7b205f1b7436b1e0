"""The toolkit's own waits and peak memory, at the bundled CSNN's size and at ten times it.

Ten times the size is ten times the clips, or a network that takes ten times the frames. Commands
start from a cache that holds the tools and nothing else, unless --warm is given.

With --flow it times only `build` and `verify` of the CSNN. With --streams it times only `listen` on
an hour of sound, and `listen` and `predict` on 626,300 rows. In both, --against gives each wait a
second row, for the version that `pip install --no-deps --target FOLDER` has put in that folder.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import torch
from msgspec import structs
from tabulate import tabulate

from pyrospike.commands.engines import in_batches
from pyrospike.commands.models import open_model
from pyrospike.common.tools import require_tool
from pyrospike.frontends.mel import synthesize
from pyrospike.graph import integer
from pyrospike.hw.manifest import load_design
from pyrospike.model.csnn.network import as_batch, network_of
from pyrospike.modelfile import Model, save_model
from pyrospike.sim.bulk import BulkSimulator

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from step_loop import usual_loop

CLIPS = 20
Wait = tuple[str, str, tuple[object, ...]]  # its name, its size and the command's words
COLUMNS = "wait", "size", "seconds", "CPU seconds", "peak MB"
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
assert status in ((0, 1, 3) if sys.argv[2] == "listen" else (0,))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def command(*words: object, **settings: str) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and the largest process's peak memory in MB."""
    program = Path(sys.executable).parent / "pyrospike"
    measuring = [sys.executable, "-c", MEASURE, program, *map(str, words)]
    measured = subprocess.check_output(measuring, env=os.environ | settings)
    seconds, cpu_seconds, kilobytes = map(float, measured.split())
    return seconds, cpu_seconds, kilobytes / 1024


def timed(work: Callable[[], object]) -> tuple[float, float]:
    start, before = time.perf_counter(), sum(os.times()[:4])
    work()
    return time.perf_counter() - start, sum(os.times()[:4]) - before


def longer(model: Model, times: int) -> Model:
    """The same layers over more frames; fc1 pools them, so that the design still fits."""
    network = model.integer
    first, second, third, *rest = network.layers
    rows, columns, channels = network.input.shape
    rows += (times - 1) * 8 * network.vertices[2].output.shape[0]
    layers = first, second, structs.replace(third, pool=(2 * times, 2)), *rest
    form = structs.replace(network.input, shape=(rows, columns, channels))
    frontend = structs.replace(model.trained.frontend, clip_samples=(rows - 1) * 320)
    trained = structs.replace(model.trained, frontend=frontend)
    return Model(trained, structs.replace(network, input=form, layers=layers))


def flow_waits(data: Path, clips: int) -> list[Wait]:
    build = "build", "csnn", "--board", "pynq-z2", "--goal"
    labelled = "--data", data.absolute() / "audio", "--limit", clips
    return [
        ("build", "fast", (*build, "fast", "-o", "fast")),
        ("a first verify", "fast", ("verify", "fast")),
        ("verify again", "fast", ("verify", "fast")),
        ("verify", f"{clips} clips", ("verify", "fast", *labelled)),
        ("build", "small", (*build, "small", "-o", "small")),
        ("a first verify", "small", ("verify", "small")),
    ]


def time_each(
    waits: list[Wait], versions: dict[str, dict[str, str]], scratch: Path
) -> Iterator[list[object]]:
    """The versions take turns, each in a folder and with a cache of its own."""
    for wait, size, words in waits:
        for name, settings in versions.items():
            (scratch / name).mkdir(exist_ok=True)
            with chdir(scratch / name):
                cache = {"PYROSPIKE_CACHE": str(scratch / name / "cache")}
                row = [f"{wait}, {name}", size, *command(*words, **cache, **settings)]
            print(*row, file=sys.stderr)
            yield row


def stream_waits(data: Path, scratch: Path) -> list[Wait]:
    sounds = sorted(data.glob("audio-long/val/*/*.ogg"))
    sound = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in sounds])
    soundfile.write(hour := scratch / "hour.wav", np.resize(sound, 16_000 * 3600), 16_000)
    header, *lines = (data / "sensors/smoke_detection_iot.csv").read_text().splitlines()
    (table := scratch / "rows.csv").write_text("\n".join([header, *lines * 10]))
    size, plot = f"{10 * len(lines):,} rows", ("-o", scratch / "plot.png")
    return [
        ("listen", "an hour", ("listen", "csnn", hour, *plot)),
        ("listen", size, ("listen", "mlccnn", table, *plot)),
        ("predict", size, ("predict", "mlccnn", table)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warm", action="store_true", help="use the usual cache")
    parser.add_argument("--streams", type=Path, metavar="DATA", help="holds audio-long/, sensors/")
    parser.add_argument("--flow", type=Path, metavar="DATA", help="holds audio/")
    parser.add_argument("--clips", type=int, default=600, help="for --flow")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="holds another version")
    arguments = parser.parse_args()
    tools = os.pathsep.join(str(require_tool(name).path.parent) for name in ("verilator", "yosys"))
    os.environ["PATH"] += os.pathsep + tools
    if arguments.streams or arguments.flow:
        versions: dict[str, dict[str, str]] = {"ours": {}}
        if arguments.against:
            versions["theirs"] = {"PYTHONPATH": str(arguments.against.absolute())}
        with TemporaryDirectory() as scratch:
            waits = flow_waits(arguments.flow, arguments.clips) if arguments.flow else []
            waits += stream_waits(arguments.streams, Path(scratch)) if arguments.streams else []
            # Amaranth's Yosys is compiled once for each user, which no version should pay for.
            command("build", "mlccnn", "--board", "pynq-z2", "-o", Path(scratch, "first"))
            rows = list(time_each(waits, versions, Path(scratch)))
        print(tabulate(rows, COLUMNS, floatfmt=".4g"))
        return
    model, rows = open_model("csnn"), [["--help", "", *command("--help")]]
    with TemporaryDirectory() as scratch:
        if not arguments.warm:
            os.environ["PYROSPIKE_CACHE"] = f"{scratch}/cache"
        save_model(longer(model, 10), Path(scratch, "long"))
        for size, name in (("10 x", Path(scratch, "long")), ("usual", "csnn")):
            target = name, "--board", "pynq-z2"
            rows.append(["plan", size, *command("plan", *target)])
            rows.append(["build", size, *command("build", *target, "-o", f"{scratch}/{size}")])
        rows += [
            ["synth", size, *command("synth", f"{scratch}/{size}")] for size in ("usual", "10 x")
        ]
        design = load_design(Path(scratch, "usual"))
        rows.append(["Verilator build", "usual", *timed(lambda: BulkSimulator(design))])
        simulator, network = BulkSimulator(design), model.integer
        x = synthesize(model.trained, CLIPS).x
        integer.run(network, network.input.encode(x[:1]))  # loads the compiled convolution
        for times in (1, 10):
            codes = np.tile(network.input.encode(x), (times, 1, 1, 1))

            def cosimulate(batch: slice, codes: np.ndarray = codes) -> None:
                expected = integer.trace(network, codes[batch])
                assert not simulator.run(codes[batch]).mismatches(*expected, network.alarm)

            size = f"{len(codes)} clips"
            batches = in_batches(cosimulate, len(codes), 2, None)
            rows.append(["bulk co-simulation", size, *timed(lambda b=batches: list(b))])
            rows.append(["integer model", size, *timed(lambda c=codes: integer.run(network, c))])

    floating = network_of(model.trained).cpu()
    clips = floating.norm(as_batch(x, floating.device))
    with torch.no_grad():
        loops = {
            size: timed(
                lambda size=size: [usual_loop(floating, part) for part in clips.split(size)]
            )
            for size in (1, 2, 4, 10, CLIPS)
        }
    best = min(loops, key=loops.__getitem__)
    rows.append([f"snnTorch's loop, batch {best}", f"{CLIPS} clips", *loops[best]])
    print(tabulate(rows, COLUMNS, floatfmt=".4g"))


if __name__ == "__main__":
    main()
