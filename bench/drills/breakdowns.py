"""Drills of `leak`, `oom`, `fork-storm`, `stuck`, `zombie` and `silent`."""

import os
import signal

from .stage import FOREVER, RECORDER, Drill, Stage, Truth


def memory_leak(stage: Stage) -> Truth:
    node, name, rate = stage.node(container=False), stage.name(), stage.between(2, 15)
    limit = int(rate * stage.between(40, 300))
    group = stage.cgroup(memory_mib=limit) if stage.random.random() < 0.6 else None
    stage.decoys(node)
    stage.open()
    node.spawn("exec " + stage.actor(stage.name(), 0, "sawtooth", 2 * rate, stage.between(2, 4)), RECORDER)
    node.spawn("exec " + stage.actor(name, stage.between(0, 2), "leak", rate, stage.between(0.05, 1.5)),
               stage.anyone(), group)
    stage.record(14)
    return Truth("leak", "memory", culprits=[name])


def disk_leak(stage: Stage) -> Truth:
    rate, name, user = stage.between(1, 4), stage.name(), stage.random.choice([RECORDER, "bob"])
    mib = int(rate * stage.between(30, 200))
    node = stage.node(setup=stage.small_file_system(mib) if stage.random.random() < 0.6
                      else f"mount -t tmpfs -o size={mib}M tmpfs /srv")
    stage.decoys(node)
    node.spawn(f"exec press {stage.name()} {FOREVER} 100 write {int(rate * 400)} {stage.file(2)}", RECORDER)
    stage.open()
    node.spawn("exec " + stage.actor(name, 0, "append", f"/srv/{stage.name()}", rate), user)
    stage.record(16)
    return Truth("leak", "disk", culprits=[name], out_of_sight=stage.hides(user, io=True))


def oom(stage: Stage) -> Truth:
    """In half of the runs the kernel kills a larger process, whose memory is flat."""
    node, name, user = stage.node(container=False), stage.name(), stage.anyone()
    limit, flat_share = stage.random.randint(150, 300), stage.random.choice([0.15, 0.6])
    group = stage.cgroup(memory_mib=limit)
    node.spawn(f"exec load {stage.name()} {FOREVER} -d 2 -m {int(limit * flat_share)}", user, group)
    stage.decoys(node)
    stage.open()
    rate = limit * (1 - flat_share) / stage.between(3, 5)
    node.spawn("exec " + stage.actor(name, 1, "leak", rate, 0.1), user, group)
    stage.record(8)
    return Truth("oom", "memory", culprits=[name])


def fork_storm(stage: Stage) -> Truth:
    node, name = stage.node(), stage.name()
    stage.decoys(node)
    stage.open()
    os.link(stage.lab.folder / "spawn", stage.lab.folder / name)
    names, command = stage.random.choice([
        (["stress-ng", "stress-ng-fork"], f"stress-ng --fork {stage.random.randint(1, 3)}"),
        ([name], f"{name} {stage.name()} 0 {stage.random.randint(500, 1500)} 0")])
    node.spawn(stage.later(stage.between(1, 3), command), stage.anyone())
    stage.record(8)
    return Truth("fork-storm", "cpu", culprits=names)


def stuck(stage: Stage) -> Truth:
    """On a frozen file system, or waiting for a child that never execs."""
    frozen, name = stage.random.random() < 0.5, stage.name()
    node = stage.node(setup=stage.small_file_system(64) if frozen else ":")
    stage.decoys(node)
    stage.open()
    if frozen:
        node.spawn("exec " + stage.actor(name, 0, "append", "/srv/log", 0.01), stage.anyone())
        stage.callback(node.run, "fsfreeze -u /srv")
        stage.record(10, (stage.between(1, 2.5), lambda: node.run("fsfreeze -f /srv")))
    else:
        node.spawn("exec " + stage.actor(name, stage.between(0, 2.5), "hang", "fifo"), stage.anyone())
        stage.record(10)
    return Truth("stuck", "disk", culprits=[name])


def zombies(stage: Stage) -> Truth:
    node, name = stage.node(), stage.name()
    stage.decoys(node)
    stage.open()
    node.spawn("exec " + stage.actor(stage.name(), 0, "orphans", 0.1, stage.between(0.5, 2)), stage.anyone())
    node.spawn("exec " + stage.actor(name, stage.between(0, 2), "orphans", stage.between(0.05, 1), FOREVER),
               stage.anyone())
    stage.record(9)
    return Truth("zombie", "memory", culprits=[name])


def silent(stage: Stage) -> Truth:
    """The node loses its power or its cable, or its agent is stopped."""
    nodes = [stage.node(container=True) for _ in range(3)]
    lost = stage.random.choice(nodes)
    stage.decoys(stage.random.choice(nodes))
    stage.open()
    mishap = stage.random.choice([lost.stop, lambda: stage.lab.set_cable(lost, False),
                                  lambda: lost.run(f"kill -{signal.SIGSTOP} $(pgrep -x lapwing-agent)")])
    stage.record(9, (stage.between(1.5, 3), mishap))
    return Truth("silent", "network", node=lost.name)


DRILLS: list[Drill] = [memory_leak, disk_leak, oom, fork_storm, stuck, zombies, silent]
