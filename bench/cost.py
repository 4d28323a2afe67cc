"""Lapwing beside atop, top and collectl, all watching the same crowd at the same time."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from lab import BUILD, LAPWING, LoopbackNode, wait_until
from targets import Report

PINNED_BYTES_PER_FILE = 5 * 1024
MIB = 1 << 20


@dataclass
class Cost:
    cpu_seconds: float = 0
    rss_bytes: int = 0  # the peak, with what open files pin
    written_bytes: int = 0


def field(path: str, key: str) -> int:
    lines = Path(path).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key))


def look_at(pid: int, cost: Cost) -> None:
    """CPU time counts from the start of the process, and includes the helpers it waited for."""
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    helpers = (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")
    process_cpu_clock = (~pid << 3) | 2
    cost.cpu_seconds = time.clock_gettime(process_cpu_clock) + helpers
    pinned = PINNED_BYTES_PER_FILE * len(os.listdir(f"/proc/{pid}/fd"))
    cost.rss_bytes = max(cost.rss_bytes, field(f"/proc/{pid}/status", "VmRSS:") * 1024 + pinned)
    cost.written_bytes = field(f"/proc/{pid}/task/{pid}/io", "wchar:")


def pids_named(name: str) -> list[int]:
    found = subprocess.run(["pgrep", "-x", name], capture_output=True).stdout
    return [int(pid) for pid in found.split()]


def start_monitors(folder: Path, node: LoopbackNode) -> "dict[str, subprocess.Popen[bytes]]":
    (folder / "collectl").mkdir()
    commands = {
        "hub": f"{LAPWING} record -w {node.name} -F {node.ssh_config} --no-bpf -o {folder}/run.lap",
        "atop": f"atop -w {folder}/atop.raw 1",
        "top": "top -b -d1 -w 512",
        "collectl": f"collectl -s+Z -i1:1 -f {folder}/collectl",
    }
    monitors = {}
    for name, command in commands.items():
        with (folder / f"{name}.out").open("w") as out:
            monitors[name] = subprocess.Popen(command.split(), stdin=subprocess.DEVNULL, stdout=out,
                                              stderr=out)
    return monitors


def watch(seconds: int, folder: Path) -> dict[str, Cost]:
    """Runs as pid 1 of a namespace, so everything that it starts ends with it."""
    crowd = subprocess.Popen([BUILD / "workloads/crowd", "1000", "50"], stdout=subprocess.PIPE)
    assert crowd.stdout and crowd.stdout.readline() == b"ready\n"
    with LoopbackNode(folder) as node:
        monitors = start_monitors(folder, node)
        end = time.monotonic() + seconds
        time.sleep(2)
        pids = {name: monitor.pid for name, monitor in monitors.items()}
        pids["agent"] = wait_until(lambda: pids_named("lapwing-agent"), "the agent")[0]
        pids["ssh"], pids["sshd"] = pids_named("ssh")[0], pids_named("sshd")[-1]
        costs = {name: Cost() for name in pids}
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 5))
            for name, pid in pids.items():
                look_at(pid, costs[name])
        for monitor in monitors.values():
            monitor.terminate()
        for monitor in monitors.values():
            monitor.wait()
    stored = {"hub": "run.lap", "atop": "atop.raw", "top": "top.out", "collectl": "collectl/*"}
    for name, pattern in stored.items():
        costs[name].written_bytes = sum(path.stat().st_size for path in folder.glob(pattern))
    return costs


def print_costs(costs: dict[str, Cost], seconds: int) -> None:
    agent, stored = costs["agent"], costs["hub"].written_bytes
    print(f"\n{'':<16}{'CPU ms/s':>10}{'RSS MiB':>10}{'bytes/s':>10}   Lapwing's share of each")
    for name in ("agent", "hub", "ssh", "sshd", "atop", "top", "collectl"):
        cost = costs[name]
        note = {"agent": "(frames)", "hub": "(the recording)", "ssh": "", "sshd": ""}.get(
            name, f"1/{cost.cpu_seconds / agent.cpu_seconds:.1f}, "
            f"1/{cost.rss_bytes / agent.rss_bytes:.1f}, 1/{cost.written_bytes / stored:.0f}")
        written = "" if name.startswith("ssh") else f"{cost.written_bytes / seconds:.0f}"
        label = f"lapwing {name}" if name in ("agent", "hub") else name
        print(f"{label:<16}{1000 * cost.cpu_seconds / seconds:>10.1f}{cost.rss_bytes / MIB:>10.1f}"
              f"{written:>10}   {note}")


def measure(seconds: int, report: Report) -> None:
    print(f"Watching `crowd 1000 50` for {seconds} s with Lapwing, atop, top and collectl.", flush=True)
    # atop keeps its accounting file under /run or /var/cache, which must not outlast the run.
    private = 'mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/cache; exec "$@"'
    output = subprocess.check_output(["unshare", "--pid", "--ipc", "--fork", "--kill-child",
                                      "--mount-proc", "sh", "-ec", private, "sh", sys.executable,
                                      __file__, str(seconds)])
    costs = {name: Cost(**values) for name, values in json.loads(output).items()}
    print_costs(costs, seconds)
    agent, atop = costs["agent"], costs["atop"]
    for what, ratio, least, judged in (
            ("agent's CPU, of atop's", atop.cpu_seconds / agent.cpu_seconds, 15, seconds >= 30),
            ("agent's RSS, of atop's", atop.rss_bytes / agent.rss_bytes, 4, seconds >= 30),
            ("recording's bytes, of atop's", atop.written_bytes / costs["hub"].written_bytes, 30,
             seconds >= 600)):
        report.add(what, f"1/{ratio:.1f}", f"1/{least}", ratio >= least if judged else None)
    rate = agent.written_bytes / seconds
    report.add("frames", f"{rate:.0f} B/s", "1500 B/s", rate <= 1500 if seconds >= 600 else None)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        watched = watch(int(sys.argv[1]), Path(scratch))
    print(json.dumps({name: asdict(cost) for name, cost in watched.items()}))
