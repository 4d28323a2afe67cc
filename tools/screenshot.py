"""Records a job on eight lab nodes, with two faults, and takes the README's picture of its overview."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lab import LAPWING, REPOSITORY, Lab, NodeSpec

NODES = 8


def record_a_job(recording: Path) -> None:
    with Lab() as lab:
        nodes = lab.add_many(NODES, NodeSpec(cores=0.2, memory_mib=512))
        for node in nodes:
            node.spawn("sleep 4; load unpack 7 -d 3 -m 30 -w 20; load solver 36 -d 8 -m 120; "
                       "load save 9 -d 2 -m 60 -w 40", "alice")
        nodes[2].spawn("sleep 14; load backup 30 -t 4 -b 400 -e 5000", "root")
        nodes[5].spawn("sleep 24; load notebook 20 -t 3 -m 200", "bob")
        phases = "; ".join(f"{LAPWING} mark {name}; sleep {seconds}"
                           for name, seconds in (("prepare", 9), ("solve", 36), ("save", 9)))
        subprocess.check_call(
            lab.lapwing("record", "-w", f"n[1-{NODES}]", "-o", recording, "--", "sh", "-c", phases))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder) / "run.lap"
        record_a_job(recording)
        subprocess.run(["node", REPOSITORY / "web/tools/screenshot.mjs", recording, sys.argv[1]], check=True)


if __name__ == "__main__":
    main()
