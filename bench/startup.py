"""How soon a recording has its first samples."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from lab import LAPWING, Lab, lab_problem
from targets import Report

LOCAL_TRIALS = 20


def seconds_to_first_samples(record: list[str], recording: Path) -> list[float]:
    """From before `record` is started until each node's first sample."""
    started = time.time()
    subprocess.run([*record, "-o", str(recording), "--force", "--", "true"], check=True,
                   stdin=subprocess.DEVNULL, capture_output=True)
    rows = subprocess.check_output(
        [LAPWING, "query", recording, "--format", "json",
         "SELECT min(time) AS first FROM samples WHERE metric = 'node_load1' GROUP BY node"])
    return [row["first"] - started for row in json.loads(rows)]


def seconds_to_command(recording: Path) -> float:
    """The command starts only once the whole first sample has reached the hub."""
    started = time.time()
    done = subprocess.run([LAPWING, "record", "-o", recording, "--force", "--", "date", "+%s.%N"],
                          check=True, stdin=subprocess.DEVNULL, capture_output=True)
    return float(done.stdout) - started


def measure(nodes: int, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder) / "startup.lap"
        local = [seconds_to_command(recording) for _ in range(LOCAL_TRIALS)]
        print(f"A local first sample reached the hub after {statistics.median(local):.3f} s "
              f"(the median of {LOCAL_TRIALS}).", flush=True)
        report.add(f"first local sample, slowest of {LOCAL_TRIALS}", f"{max(local):.3f} s", "0.2 s",
                   max(local) <= 0.2)
        if problem := lab_problem():
            print(f"Skipped the lab nodes: the lab {problem}.")
            return
        with Lab() as lab:
            lab.add_many(nodes)
            firsts = seconds_to_first_samples(lab.lapwing("record", "-w", f"n[1-{nodes}]"), recording)
    everyone = len(firsts) == nodes
    report.add(f"{nodes} lab nodes all sampling",
               f"{max(firsts):.1f} s" if everyone else f"only {len(firsts)}", "30 s",
               everyone and max(firsts) <= 30 if nodes == 100 else None)
