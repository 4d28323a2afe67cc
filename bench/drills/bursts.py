"""Drills of `millibottleneck`."""

import time
from typing import Callable

from lab import Node
from lab.support import shell

from .stage import CORES, FOREVER, RECORDER, Drill, Stage, Truth

SECONDS = 9


def with_victim(stage: Stage) -> Node:
    node = stage.node()
    stage.decoys(node)
    node.spawn(f"exec load {stage.name()} {FOREVER} -d {stage.random.randint(15, 30)}", RECORDER)
    stage.open()
    return node


def cpu_burst(stage: Stage) -> Truth:
    node, name, user = with_victim(stage), stage.name(), stage.random.choice(["bob", "root"])
    length, period = stage.between(0.08, 0.4), stage.between(1.2, 2.5)
    workers = stage.random.randint(2, 4) * len(CORES)
    node.spawn("exec " + stage.random.choice([
        stage.actor(name, 0, "bursts", workers, length, *stage.moments(SECONDS, period)),
        f"load {name} {FOREVER} -t {workers} -b {int(1000 * length)} -e {int(1000 * period)}"]), user)
    stage.record(SECONDS)
    return Truth("millibottleneck", "cpu", culprits=[name], out_of_sight=stage.hides(user))


def short_lived_burst(stage: Stage) -> Truth:
    node, name, user = with_victim(stage), stage.name(), stage.random.choice(["bob", "root"])
    children = stage.random.randint(10, 20) * len(CORES)
    node.spawn("exec " + stage.actor(name, 0, "broods", stage.name(), children, stage.between(0.005, 0.015),
                                     *stage.moments(SECONDS, stage.between(1.5, 2.5))), user)
    stage.record(SECONDS)
    return Truth("millibottleneck", "cpu", culprits=[name], out_of_sight=stage.hides(user))


def disk_burst(stage: Stage) -> Truth:
    node, name, user = stage.node(container=False), stage.name(), stage.random.choice([RECORDER, "bob"])
    mib_a_second, period_ms = stage.random.randint(20, 40), stage.random.randint(1500, 2500)
    disk, kib = stage.cgroup(disk_mib=mib_a_second), int(mib_a_second * stage.between(0.3, 0.6)) * 1024
    stage.decoys(node)
    node.spawn(f"exec press {stage.name()} {FOREVER} 20 write 16 {stage.file(1)}", RECORDER, disk)
    target = stage.file(32)
    stage.open()
    if stage.random.random() < 0.5:
        writer = f"press {name} {FOREVER} {period_ms} write {kib} {target}"
    else:
        name, writer = "fio", (f"fio --name=w --filename={target} --rw=write --direct=1 --bs=1M --size=32M "
                               f"--thinktime={period_ms}ms --thinktime_blocks={kib // 1024} --time_based "
                               f"--runtime={FOREVER}")
    node.spawn(stage.later(1, writer), user, disk)
    stage.record(SECONDS)
    return Truth("millibottleneck", "disk", culprits=[name], out_of_sight=stage.hides(user, io=True))


def with_cached_file(stage: Stage) -> tuple[Callable[[str, str], object], int]:
    """Starts a process whose file fits its memory limit. Gives a way to join it, and too many MiB."""
    node, limit = stage.node(container=False), stage.random.randint(120, 180)
    group = stage.cgroup(memory_mib=limit, disk_mib=stage.random.randint(150, 250))
    stage.decoys(node)
    node.spawn("exec " + stage.actor(stage.name(), 0, "scan", stage.file(limit // 2)), RECORDER, group)
    time.sleep(0.5)
    stage.open()
    return lambda command, user: node.spawn(command, user, group), limit * 2 // 3


def memory_burst(stage: Stage) -> Truth:
    (spawn, mib), name = with_cached_file(stage), stage.name()
    user = stage.random.choice([RECORDER, "bob"])
    spawn("exec " + stage.actor(name, 0, "grab", mib, stage.between(0.15, 0.4),
                                *stage.moments(SECONDS, stage.between(2, 2.6))), user)
    stage.record(SECONDS)
    return Truth("millibottleneck", "memory", culprits=[name], out_of_sight=stage.hides(user))


def with_narrow_link(stage: Stage) -> tuple[Node, int]:
    """A node whose traffic to n2 goes through a port of so many MiB/s, with listeners from 7000 up."""
    node, peer, mib = stage.node(), stage.node(container=True), stage.random.randint(8, 16)
    shell(f"tc -n {stage.lab.name} qdisc add dev v2 root tbf rate {mib}mibps burst 16k limit 24k")
    for port in range(7000, 7005):
        peer.spawn("exec " + stage.actor(stage.name(), 0, "sink", port))
    stage.decoys(node)
    stage.open()
    return node, mib


def network_burst(stage: Stage) -> Truth:
    (node, mib), name, user = with_narrow_link(stage), stage.name(), stage.random.choice([RECORDER, "bob"])
    node.spawn("exec " + stage.actor(stage.name(), 0, "send", "10.77.0.2", 7000, 1, 0.004, 0.02), RECORDER)
    node.spawn("exec " + stage.actor(name, 0.8, "send", "10.77.0.2", 7001, 2, mib * stage.between(0.12, 0.25),
                                     stage.between(1.4, 2)), user)
    stage.record(SECONDS, nodes="n1")
    return Truth("millibottleneck", "network", culprits=[name], out_of_sight=stage.hides(user, io=True))


def timed_bursts(milliseconds: int, busy: bool) -> Drill:
    """Bursts at known times, on an idle node or beside a job that keeps every core at work."""
    def drill(stage: Stage) -> Truth:
        node, name, length, seconds = stage.node(), stage.name(), milliseconds / 1000, 14
        if busy:
            node.spawn(f"exec load {stage.name()} {FOREVER} -t {len(CORES)}", RECORDER)
        stage.open()
        moments = stage.moments(seconds, length + stage.between(0.55, 0.75))
        node.spawn("exec " + stage.actor(name, 0, "bursts", 2 * len(CORES), length, *moments), RECORDER)
        stage.record(seconds)
        return Truth("millibottleneck", "cpu", culprits=[name],
                     episodes=[(moment, moment + length) for moment in moments])

    return drill


DRILLS: list[Drill] = [cpu_burst, short_lived_burst, disk_burst, memory_burst, network_burst]
