"""What a running program has cost, with all that it has started."""

import ctypes
import os
import platform
import time
from dataclasses import dataclass
from pathlib import Path

PINNED_BYTES_PER_FILE = 5 * 1024
BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


@dataclass
class Cost:
    cpu_seconds: float = 0
    rss_bytes: int = 0  # the peak, with what open files and BPF maps pin
    written_bytes: int = 0  # by its main thread, to anywhere
    stored_bytes: int = 0


def count_bpf_run_time() -> None:
    """Has the kernel time every BPF program until this process ends."""
    kind = ctypes.c_uint32(0)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(BPF_SYSCALL[platform.machine()], BPF_ENABLE_STATS, ctypes.byref(kind), 4) < 0:
        raise OSError(ctypes.get_errno(), "cannot have BPF programs timed")


def fields_of(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in path.read_text().splitlines())
    return {key: value.strip() for key, _, value in pairs}


def children_of(task: Path) -> list[int]:
    """A thread may end between being listed and being read."""
    try:
        return [int(child) for child in (task / "children").read_text().split()]
    except OSError:
        return []


def family_of(pid: int) -> list[int]:
    try:
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return []
    return [pid, *(member for task in tasks for child in children_of(task) for member in family_of(child))]


def bpf_cost(files: list[dict[str, str]]) -> tuple[float, int]:
    """An iterator runs in its reader, whose CPU time already has it."""
    iterators = {file["prog_id"] for file in files if file.get("link_type") == "iter"}
    run_ns = sum(int(file["run_time_ns"]) for file in files
                 if "run_time_ns" in file and file["prog_id"] not in iterators)
    return run_ns / 1e9, sum(int(file.get("memlock", 0)) for file in files)


def children_seconds(pid: int) -> float:
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(stat[13]) + int(stat[14])) / os.sysconf("SC_CLK_TCK")


def own_cost(pid: int) -> tuple[float, int]:
    """CPU time counts from the start of the process, and includes the helpers it waited for."""
    folder = Path(f"/proc/{pid}")
    files = []
    for path in (folder / "fdinfo").iterdir():
        try:
            files.append(fields_of(path))
        except OSError:
            continue
    bpf_seconds, bpf_bytes = bpf_cost(files)
    resident = int(fields_of(folder / "status").get("VmRSS", "0").split()[0]) * 1024
    process_cpu_clock = (~pid << 3) | 2
    return (time.clock_gettime(process_cpu_clock) + children_seconds(pid) + bpf_seconds,
            resident + PINNED_BYTES_PER_FILE * len(files) + bpf_bytes)


def look_at(pids: list[int], cost: Cost) -> None:
    parts = [own_cost(pids[0])]
    for pid in pids[1:]:
        try:
            parts.append(own_cost(pid))
        except OSError:
            continue
    cost.cpu_seconds = sum(seconds for seconds, _ in parts)
    cost.rss_bytes = max(cost.rss_bytes, sum(size for _, size in parts))
    cost.written_bytes = int(fields_of(Path(f"/proc/{pids[0]}/task/{pids[0]}/io"))["wchar"])
