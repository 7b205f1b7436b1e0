"""Random networks, plans and stalls: Verilog, integer model and snnTorch must be equal."""

import argparse
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from graphs import check_random_graph
from networks import check_random_design


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--chains", action="store_true", help="draw only chains of plain layers")
    arguments = parser.parse_args()
    check = check_random_design if arguments.chains else check_random_graph
    failed, with_snntorch = [], 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with TemporaryDirectory() as folder:
            try:
                with_snntorch += check(seed, Path(folder))
                print(f"seed {seed}: equal", flush=True)
            except Exception:
                failed.append(seed)
                print(f"seed {seed}: {traceback.format_exc(limit=-1)}", flush=True)
    print(f"{arguments.count} networks, {with_snntorch} also against snnTorch; failed: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
