"""The PYNQ driver and notebook, on the simulated system."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from detectors import changing_sound, make

from pyrospike.sim.system import SystemSimulator

BRIDGE = rb"""
#include <stdio.h>
#include "model.h"
#include "port.h"
int main(int argc, char **argv) {
    pyro_buffer buffer;
    pyro_port_open(&buffer);
    for (uint32_t w[4], answer; fread(w, sizeof w, 1, stdin); fflush(stdout)) {
        answer = w[0] == 'r' ? pyro_port_read(w[1], w[2]) : buffer.address;
        if (w[0] == 'w') {
            pyro_port_write(w[1], w[2], w[3]);
            while (pyro_port_pause() < PYRO_TIMEOUT_MICROSECONDS) {} /* until all is still */
        }
        if (w[0] == 'f' && fread(buffer.memory, PYRO_BUFFER_BYTES, 1, stdin)) pyro_port_flush();
        if (w[0] == 'i') pyro_port_invalidate(), fwrite(buffer.memory, PYRO_BUFFER_BYTES, 1, stdout);
        else fwrite(&answer, sizeof answer, 1, stdout);
    }
}
"""


def on_pynq(design, code, faults=""):
    shutil.copy(Path(__file__).with_name("pynq_stand_in.py"), design.folder / "pynq/pynq.py")
    bridge = SystemSimulator(design, extra={"bridge": BRIDGE}).program
    environment = os.environ | {"BRIDGE": str(bridge), "PYROSPIKE_FAULTS": faults}
    command, folder = [sys.executable, "-c", code], design.folder / "pynq"
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.mark.parametrize("name", ["audio_design", "sensor_design"])
def test_the_notebook_runs(name, request):
    design = request.getfixturevalue(name)
    cells = json.loads((design.folder / "pynq/pyrospike.ipynb").read_text())["cells"]
    lines = on_pynq(design, "\n".join(c["source"] for c in cells if c["cell_type"] == "code"))
    assert lines[1] == "8 golden vectors give the simulation's results"
    assert "Result(label=" in lines[2]


def test_the_driver_gives_the_detectors_scores_and_recovers(audio_design, tmp_path):
    make(audio_design.folder / "firmware", "python")
    changing_sound(3).tofile(sound := tmp_path / "sound.raw")
    code = f"""if True:
        import numpy as np, pynq, pyrospike_pynq as driver
        core, pcm = driver.Core(), np.fromfile({str(sound)!r}, np.int16)
        for _ in range(2):
            try: print([list(r.scores) for _, r in core.classify_sound(pcm, 16000)])
            except driver.Fault as fault: print(fault)
        print(core.classify_sound(0 * pcm, 16000)[-1][1])
        pynq.MMIO.read = lambda *_: 1 / 0
        try: core.replay()
        except ZeroDivisionError: print("raised")
    """
    timeout, scores, dead, raised = on_pynq(audio_design, code, "none no_answer")
    assert "no whole answer came in time" in timeout
    assert ast.literal_eval(scores) == [
        w.scores for w in SystemSimulator(audio_design).detect(sound)
    ]
    assert "alarm=True" in dead and "microphone" in dead
    assert raised == "raised"
