"""Times Arize Phoenix until its database has the spans. It listens on all addresses: run it in `unshare -rn`."""

import argparse
import fcntl
import socket
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from golden_run import ENVIRONMENT, running
from trace_intake import times_in

PORT = 6006
_SET_FLAGS, _UP = 0x8914, 0x1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--lab", type=Path, required=True)
    parser.add_argument("--traces", type=int, default=1500)
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("This is no network namespace of its own.")
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    with tempfile.TemporaryDirectory() as folder:
        ENVIRONMENT.update(PHOENIX_WORKING_DIR=folder, PHOENIX_HOST="127.0.0.1", PHOENIX_PORT=str(PORT))
        ENVIRONMENT.update(PHOENIX_TELEMETRY_ENABLED="false", PHOENIX_ALLOW_EXTERNAL_RESOURCES="false")
        with running([options.program, "serve"], f"http://127.0.0.1:{PORT}/healthz"):
            send = [sys.executable, str(options.lab / "traces.py"), str(options.traces), f"--port={PORT}"]
            began, _ = times_in(subprocess.check_output(send, env=ENVIRONMENT, text=True))
            database = sqlite3.connect(Path(folder) / "phoenix.db", timeout=60)
            while database.execute("SELECT count(*) FROM spans").fetchone()[0] < 3 * options.traces:
                time.sleep(0.2)
            print(f"Phoenix intake: {3 * options.traces / (time.time() - began):,.0f} spans a second")


if __name__ == "__main__":
    main()
