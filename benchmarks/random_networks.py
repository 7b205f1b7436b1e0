"""Random networks, plans and stalls: Verilog, integer model and snnTorch must be equal."""

import argparse
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from networks import check_random_design


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    failed, with_snntorch = [], 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        with TemporaryDirectory() as folder:
            try:
                with_snntorch += check_random_design(seed, Path(folder))
                print(f"seed {seed}: equal", flush=True)
            except Exception:
                failed.append(seed)
                print(f"seed {seed}: {traceback.format_exc(limit=-1)}", flush=True)
    print(f"{arguments.count} networks, {with_snntorch} also against snnTorch; failed: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
