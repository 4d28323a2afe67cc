"""How long `why` takes on an hour of many nodes."""

import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from lab import BUILD, LAPWING
from targets import Report

NODES, HOUR, RUNS = 100, 3600, 5
SOURCE_SECONDS = 150


def record_crowd(path: Path, seconds: int) -> None:
    script = f"{BUILD}/workloads/crowd 1000 50 | {{ read -r _; {LAPWING} record -d {seconds} -o {path}; }}"
    with subprocess.Popen(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script],
                          stderr=subprocess.PIPE) as scene:
        assert scene.stderr
        next(line for line in scene.stderr if b"CPU use averaged" in line)
        scene.kill()


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_run(*argv: str | Path) -> tuple[float, float, bytes]:
    """Wall time, CPU time and output."""
    started, cpu = time.monotonic(), children_cpu_seconds()
    output = subprocess.check_output(argv)
    return time.monotonic() - started, children_cpu_seconds() - cpu, output


def measure(most_seconds: int, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        one, many = Path(folder) / "one.lap", Path(folder) / "many.lap"
        record_crowd(one, min(most_seconds, SOURCE_SECONDS))
        subprocess.run([BUILD / "multiply", one, many, str(NODES), str(HOUR)], check=True)
        walls, cpus, outputs = zip(*(time_run(LAPWING, "why", "--json", many) for _ in range(RUNS)))
        _, check_cpu, _ = time_run(LAPWING, "check", many)
        print(f"\n{NODES} nodes for an hour, {many.stat().st_size >> 20} MiB, "
              f"{len(json.loads(outputs[0])['findings'])} findings: `why` took "
              f"{statistics.median(cpus):.1f} s of CPU time, and `check` {check_cpu:.1f} s")
    report.add(f"why on an hour of {NODES} nodes, the median of {RUNS}", f"{statistics.median(walls):.2f} s",
               "3 s", statistics.median(walls) < 3)
