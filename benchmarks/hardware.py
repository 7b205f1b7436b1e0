"""The bundled CSNN on each board and goal, against its targets: simulated cycles, Yosys counts."""

import argparse
import sys
from pathlib import Path

from tabulate import tabulate

import pyrospike

# board, build options, and the most that each figure may be
TARGETS = {
    "fast": ("pynq-z2", {}, {"latency_cycles": 4_269, "lut": 35_000, "bram36": 25}),
    "zybo-fast": ("zybo-z7-10", {}, {"latency_cycles": 22_000, "lut": 12_000}),
    "kv260": ("kv260", {}, {"latency_cycles": 1_700}),
    "ultra96": ("ultra96-v2", {}, {"latency_cycles": 4_269}),
    "zybo-small": (
        "zybo-z7-10",
        {"goal": "small"},
        {"latency_cycles": 1_500_000, "lut": 4_000, "bram36": 54},
    ),
    "zybo-stream": (
        "zybo-z7-10",
        {"goal": "small", "stream": True},
        {"lut": 2_500, "bram36": 10, "dsp": 4},
    ),
    "stream": ("pynq-z2", {"stream": True}, {"latency_cycles": 400}),
    "loadable": ("pynq-z2", {"loadable": True, "latency": 200_000}, {"latency_cycles": 200_000}),
}
AREA = "lut", "slices", "ff", "bram36", "dsp", "carry4"
SHOWN = "mismatches", "latency_cycles", "bus_bits", *AREA, "lut_levels", "control_fanout"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of audio")
    parser.add_argument("--only", choices=TARGETS, action="append")
    parser.add_argument("--limit", type=int, default=8, help="clips to simulate")
    parser.add_argument("--output", type=Path, default=Path("out/hardware"))
    arguments = parser.parse_args()
    rows, missed = [], []
    for name in arguments.only or TARGETS:
        board, options, limits = TARGETS[name]
        folder = arguments.output / name
        planned = pyrospike.build("csnn", folder, board=board, **options)
        got = pyrospike.verify(folder, data=arguments.data, limit=arguments.limit, cocotb=False)
        got |= pyrospike.synth(folder) | {"bus_bits": planned["bus_bits"]}
        limits |= {"mismatches": 0, "lut_levels": 6}
        missed += [f"{name}: {key} over {most}" for key, most in limits.items() if got[key] > most]
        if not got["fits"]:
            missed.append(f"{name}: over the board's budget")
        rows.append([name, *(got[key] for key in SHOWN)])
        rows.append(["  estimate", *(planned.get(key) for key in SHOWN)])
    print(tabulate(rows, ["design", *SHOWN], intfmt=","), *missed, sep="\n")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
