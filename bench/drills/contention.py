"""Drills of `noisy-neighbour`, `throttled`, `oversubscribed` and `idle-allocation`."""

import os
import subprocess
import time

from lab import LAPWING, Guest, LoopbackNode

from .bursts import with_cached_file, with_narrow_link
from .stage import CORES, FOREVER, RECORDER, Drill, Stage, Truth

SECONDS = 9


def cpu_neighbour(stage: Stage) -> Truth:
    """The neighbour is another user, or the same user's other job or container."""
    in_groups = stage.sight == "root" and stage.random.random() < 0.7
    node, name = stage.node(container=False if in_groups else None), stage.name()
    core = stage.random.choice([None, *CORES[:2]])
    pin = "" if core is None else f"taskset -c {core}"
    workers = stage.random.randint(1, 3) * (len(CORES) if core is None else 1)
    stage.decoys(node, None if core is None else next(other for other in CORES if other != core))
    node.spawn(f"exec {pin} load {stage.name()} {FOREVER} -d {stage.random.randint(40, 90)}", RECORDER,
               stage.cgroup() if in_groups else None)
    stage.open()
    start, user = stage.between(2, 4), RECORDER if in_groups else "bob"
    if stage.random.random() < 0.5:
        names, command = [name], f"exec {pin} " + stage.actor(name, start, "work", workers, 0, 1)
    else:
        names = ["stress-ng", "stress-ng-cpu"]
        command = stage.later(start, f"{pin} stress-ng --cpu {workers}")
    node.spawn(command, user, stage.cgroup() if in_groups else None)
    stage.record(SECONDS)
    return Truth("noisy-neighbour", "cpu", culprits=names, out_of_sight=stage.hides(user))


def disk_neighbour(stage: Stage) -> Truth:
    node, disk = stage.node(container=False), stage.cgroup(disk_mib=stage.random.randint(20, 40))
    how = stage.random.choice(["read", "write"])
    stage.decoys(node)
    node.spawn(f"exec press {stage.name()} {FOREVER} 20 {how} 32 {stage.file(1)}", RECORDER, disk)
    target = stage.file(32)
    stage.open()
    node.spawn(stage.later(stage.between(2, 4),
                           f"fio --name=n --filename={target} --rw={how} --direct=1 --bs=1M --size=32M "
                           f"--ioengine=libaio --iodepth={stage.random.randint(2, 8)} --time_based "
                           f"--runtime={FOREVER}"), "bob", disk)
    stage.record(SECONDS + 1)
    return Truth("noisy-neighbour", "disk", culprits=["fio"], out_of_sight=stage.hides("bob", io=True))


def memory_neighbour(stage: Stage) -> Truth:
    (spawn, mib), name = with_cached_file(stage), stage.name()
    spawn("exec " + stage.actor(name, 0, "grab", mib, FOREVER, stage.opens + stage.between(2, 4)), "bob")
    stage.record(SECONDS + 1)
    return Truth("noisy-neighbour", "memory", culprits=[name], out_of_sight=stage.hides("bob"))


def link_neighbour(stage: Stage) -> Truth:
    (node, mib), name = with_narrow_link(stage), stage.name()
    node.spawn("exec " + stage.actor(stage.name(), 0, "send", "10.77.0.2", 7000, 1,
                                     mib * stage.between(0.5, 0.7) / 200, 0.005), RECORDER)
    node.spawn("exec " + stage.actor(name, stage.between(3, 4.5), "send", "10.77.0.2", 7001, 4, 1, 0), "bob")
    stage.record(SECONDS + 1, nodes="n1")
    return Truth("noisy-neighbour", "network", culprits=[name], out_of_sight=stage.hides("bob", io=True))


def guest_neighbour(stage: Stage) -> Truth:
    """Two guests on one core of the host. The truth is the process inside the noisy one."""
    host, name = stage.enter_context(LoopbackNode(stage.scratch)), stage.name()
    quiet, noisy = (stage.enter_context(Guest(host, name=stage.name(), number=k)) for k in (1, 2))
    for guest in (quiet, noisy):
        subprocess.run(["taskset", "-apc", str(CORES[0]), str(guest.qemu.pid)], stdout=subprocess.DEVNULL)
    quiet.spawn(f"load {stage.name()} {FOREVER} -d 35")
    noisy.spawn(f"load {stage.name()} {FOREVER} -d 3 -m 50")
    recorder = subprocess.Popen([LAPWING, "record", "-F", host.ssh_config, "--force", "-o", stage.recording,
                                 "-w", f"{host.name},{quiet.name},{noisy.name}"], stderr=subprocess.PIPE)
    assert recorder.stderr
    next(line for line in recorder.stderr if b"recording 3 nodes" in line)
    time.sleep(stage.between(4, 6))
    noisy.spawn(f"load {name} {FOREVER} -t 2")
    time.sleep(SECONDS)
    recorder.terminate()
    recorder.communicate()
    return Truth("noisy-neighbour", "cpu", node=quiet.name, culprits=[name])


def throttled(stage: Stage) -> Truth:
    node, name, quota = stage.node(container=False), stage.name(), stage.between(0.2, 0.6)
    stage.decoys(node)
    stage.open()
    names, command = stage.random.choice([
        (["stress-ng", "stress-ng-cpu"], "stress-ng --cpu 1"),
        ([name], f"load {name} {FOREVER} -t {stage.random.randint(1, 3)}")])
    node.spawn(stage.later(stage.between(0, 3), command), stage.anyone(), stage.cgroup(cores=quota))
    stage.record(SECONDS)
    return Truth("throttled", "cpu", culprits=names)


def oversubscribed(stage: Stage) -> Truth:
    """On the whole node the decoys are the job's own user's; another's would make it a noisy neighbour."""
    node, name, user = stage.node(), stage.name(), stage.anyone()
    core, spare = stage.random.sample(CORES, 2)
    pinned = stage.random.random() < 0.6
    workers = stage.random.randint(2, 6) * (1 if pinned else len(CORES))
    stage.decoys(node, spare if pinned else None, "" if pinned else user)
    stage.open()
    command = stage.random.choice([f"load {name} {FOREVER} -t {workers}",
                                   stage.actor(name, 0, "work", workers, 1, 1)])
    node.spawn(stage.later(stage.between(0, 2), f"taskset -c {core} " * pinned + command), user)
    stage.record(SECONDS)
    return Truth("oversubscribed", "cpu", culprits=[name])


def idle_allocation(stage: Stage) -> Truth:
    """A job that works on one core of those that it holds, on none, or on all nodes but one."""
    name, user = stage.name(), stage.anyone() if stage.privileged else RECORDER
    how = stage.random.choice(["one core", "asleep", "one node"])
    nodes = [stage.node(container=True) for _ in range(2)] if how == "one node" else [stage.node()]
    idle = stage.random.choice(nodes)
    held = 1 if how == "one node" else os.cpu_count()
    job = f"SLURM_JOB_ID={stage.random.randrange(10**6)} SLURM_CPUS_ON_NODE={held}"
    stage.decoys(idle)
    stage.open()
    for node in nodes:
        share = stage.between(0.7, 1) if node is not idle or how == "one core" else 0
        node.spawn(f"{job} exec " + stage.actor(name, 0, "work", 1, share, share), user)
    time.sleep(0.2)
    stage.record(12)
    return Truth("idle-allocation", "cpu", node=idle.name, culprits=[name])


DRILLS: list[Drill] = [cpu_neighbour, disk_neighbour, memory_neighbour, link_neighbour, guest_neighbour,
                       throttled, oversubscribed, idle_allocation]
