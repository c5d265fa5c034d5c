"""Every workload beside its peer, in one sitting. It takes about a quarter of an hour."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
RUNS = (
    "--serve",
    "--items 10000 --rounds 1",
    "--items 100000 --rounds 1 --promptfoo=",
    "--slow --at-once 64 --rounds 1",
    "--slow --at-once 0 --rounds 1",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--promptfoo", default=shutil.which("promptfoo"), help="the program; by default, from PATH")
    parser.add_argument("--phoenix", default=shutil.which("phoenix"), help="the program; by default, from PATH")
    parser.add_argument("--inspect", default=shutil.which("inspect"), help="the program; by default, from PATH")
    parser.add_argument("--lab", help="a folder with stub.py and traces.py. Traces are timed only with it")
    options = parser.parse_args()
    lab = [f"--lab={options.lab}"] if options.lab else []
    commands = [
        [sys.executable, HERE / "golden_run.py", f"--promptfoo={options.promptfoo or ''}", *lab, *row.split()]
        for row in RUNS
    ]
    if lab and options.inspect:  # The best peer on defaults, which is the last of the runs.
        commands[-1].append(f"--inspect={options.inspect}")
    if lab:
        commands += [[sys.executable, HERE / "trace_intake.py", *lab, f"--traces={n}"] for n in (10_000, 100_000)]
    if lab and options.phoenix:
        commands.append(["unshare", "-rn", sys.executable, HERE / "phoenix_intake.py", options.phoenix, *lab])
    sys.exit(max(subprocess.call(command) for command in commands))


if __name__ == "__main__":
    main()
