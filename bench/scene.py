"""Monitors that watch the same workload at the same time, alone in a PID namespace."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lab import BUILD, LAPWING, LoopbackNode, wait_until
from meter import Cost, children_seconds, count_bpf_run_time, family_of, look_at
from peers import peer
from wide_node import pretend_to_have_cores

WITHOUT_BPF, WITH_BPF = "without BPF", "with BPF"
MIB = 1 << 20


@dataclass
class Scene:
    title: str
    seconds: int
    workloads: list[str]
    peers: list[str] = field(default_factory=lambda: ["atop"])
    lapwings: dict[str, str] = field(default_factory=lambda: {WITHOUT_BPF: "--no-bpf", WITH_BPF: ""})
    file_limit: int = 0  # for Lapwing, hard and soft
    cores: int = 0  # that /proc/stat is made to show


def start(command: str, output: Path) -> "subprocess.Popen[bytes]":
    with output.open("a") as out:
        return subprocess.Popen(shlex.split(command), stdin=subprocess.DEVNULL, stdout=out, stderr=out)


def start_workload(command: str) -> None:
    program, *arguments = command.split()
    workload = subprocess.Popen([BUILD / "workloads" / program, *arguments], stdout=subprocess.PIPE)
    if program != "spawn":
        assert workload.stdout and workload.stdout.readline() == b"ready\n"


def command_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return ""


def find_agent(node: LoopbackNode, known: list[int]) -> tuple[int, int]:
    """The newest agent under the sshd, and the sshd process that serves it."""
    [agent, *_] = wait_until(lambda: [pid for pid in family_of(node.sshd.pid) if pid not in known
                                      and command_of(pid) == "lapwing-agent"], "the agent")
    return agent, int(Path(f"/proc/{agent}/stat").read_text().rpartition(")")[2].split()[1])


def watch(scene: Scene, folder: Path) -> dict[str, Cost]:
    """Runs as pid 1 of the namespace, so everything that it starts ends with it."""
    count_bpf_run_time()
    for command in scene.workloads:
        start_workload(command)
    if scene.cores:
        pretend_to_have_cores(scene.cores, folder)
    limit = f"ulimit -n {scene.file_limit}; " if scene.file_limit else ""
    node = LoopbackNode(folder, f"ForceCommand {limit}eval \"$SSH_ORIGINAL_COMMAND\"" if limit else "")
    families: dict[str, list[int]] = {}
    alone: dict[str, int] = {}
    stored, started, logins, monitors = {}, {}, {}, []
    for name, options in scene.lapwings.items():
        started[name] = time.monotonic()
        monitors.append(start(f"{LAPWING} record -w {node.name} -F {node.ssh_config} {options} "
                              f"-o '{folder}/{name}.lap'", folder / "lapwing.out"))
        agent, sshd = find_agent(node, [pids[0] for pids in families.values()])
        families[name], stored[name] = [agent], f"{name}.lap"
        logins[name] = children_seconds(agent)  # it took the login shell's place, and its children
        hub, ssh = family_of(monitors[-1].pid)[:2]
        for part, pid in (("recorder", hub), ("ssh", ssh), ("sshd", sshd)):
            alone[f"{name}: {part}"], started[f"{name}: {part}"] = pid, started[name]
        time.sleep(0.31)  # so that none finds the caches warmed by another
    for name in scene.peers:
        (folder / name.split()[0]).mkdir()
        settings = peer(name, folder / name.split()[0])
        started[name], stored[name] = time.monotonic(), f"{name.split()[0]}/{settings.stored}"
        programs = [start(command, folder / name.split()[0] / "out") for command in settings.commands]
        families[name] = [program.pid for program in programs]
        monitors += programs
    costs = {name: Cost() for name in (*families, *alone)}
    end = time.monotonic() + scene.seconds
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, 5))
        for name, cost in costs.items():
            pids = ([alone[name]] if name in alone else
                    [member for pid in families[name] for member in family_of(pid)])
            if not pids:
                raise SystemExit(f"{name} ended early; Lapwing said: {(folder / 'lapwing.out').read_text()}")
            look_at(pids, cost)
    ended = time.monotonic()
    for monitor in monitors:
        monitor.terminate()
    for monitor in monitors:
        monitor.wait()
    for name, pattern in stored.items():
        costs[name].stored_bytes = sum(path.stat().st_size for path in folder.glob(pattern))
    for name, seconds in logins.items():
        costs[name].cpu_seconds -= seconds
        costs[f"{name}: sshd"].cpu_seconds += seconds
    for name, cost in costs.items():  # as if each had run for just the scene's length
        share = scene.seconds / (ended - started[name])
        cost.cpu_seconds *= share
        cost.written_bytes = round(cost.written_bytes * share)
        cost.stored_bytes = round(cost.stored_bytes * share)
    check_sweeps(scene, folder)
    return costs


def check_sweeps(scene: Scene, folder: Path) -> None:
    for name, options in scene.lapwings.items():
        sweep = subprocess.check_output([LAPWING, "query", folder / f"{name}.lap", "--format", "csv",
                                         "SELECT sweep FROM nodes"], text=True).split()[-1]
        if (sweep == "bpf") == ("--no-bpf" in options):
            raise SystemExit(f"Lapwing {name} read the processes by {sweep}; see `lapwing doctor`")


def play(scene: Scene) -> dict[str, Cost]:
    print(f"\n{scene.title}, for {scene.seconds} s", flush=True)
    # atop keeps its accounting file under /run or /var/cache, which must not outlast the run.
    private = ('mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/cache; '
               'ip link set lo up 2>/dev/null || :; exec "$@"')
    # The servers among the peers get a network of their own.
    network = ["--net"] * ("Netdata" in scene.peers or "exporters" in scene.peers)
    output = subprocess.check_output(["unshare", "--pid", "--ipc", "--fork", "--kill-child", *network,
                                      "--mount-proc", "sh", "-ec", private, "sh", sys.executable,
                                      __file__, json.dumps(asdict(scene))])
    costs = {name: Cost(**values) for name, values in json.loads(output).items()}
    print(f"  {'':<28}{'CPU ms/s':>10}{'RSS MiB':>10}{'stored B/s':>12}{'frames B/s':>12}")
    for name, cost in costs.items():
        stored = f"{cost.stored_bytes / scene.seconds:.0f}" if cost.stored_bytes else ""
        frames = f"{cost.written_bytes / scene.seconds:.0f}" if name in scene.lapwings else ""
        label = name if name in scene.peers else f"Lapwing {name}"
        print(f"  {label:<30}{1000 * cost.cpu_seconds / scene.seconds:>8.1f}"
              f"{cost.rss_bytes / MIB:>10.1f}{stored:>12}{frames:>12}", flush=True)
    return costs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        watched = watch(Scene(**json.loads(sys.argv[1])), Path(scratch))
    print(json.dumps({name: asdict(cost) for name, cost in watched.items()}))
