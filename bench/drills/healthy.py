"""Drills in which nothing is wrong."""

import shutil

from lab import REPOSITORY

from .comparisons import barrier
from .stage import CORES, FOREVER, RECORDER, Drill, Stage, Truth

SECONDS = 14


def idle_node(stage: Stage) -> Truth:
    stage.node()
    stage.record(SECONDS)
    return Truth()


def decoys_alone(stage: Stage) -> Truth:
    stage.decoys(stage.node())
    stage.record(SECONDS)
    return Truth()


def job_on_every_core(stage: Stage) -> Truth:
    node, name, board = stage.node(), stage.name(), barrier(stage)
    stage.open()
    ranks = [f"env PMI_RANK={rank} " + stage.actor(name, 0, "rank", board, len(CORES), 0.02, "spin")
             for rank in range(len(CORES))]
    start = stage.between(0, 4)
    for command in stage.random.choice([[f"stress-ng --cpu {len(CORES)}"], ranks,
                                        [f"load {name} {FOREVER} -t {len(CORES)}"]]):
        node.spawn(stage.later(start, command), RECORDER)
    stage.record(SECONDS)
    return Truth()


def parallel_compile(stage: Stage) -> Truth:
    node, tree = stage.node(), stage.scratch / "src"
    shutil.copytree(REPOSITORY / "src", tree)
    (tree / "Makefile").write_text("all: $(addsuffix .built, $(wildcard diagnose/*.c model/*.c parse/*.c))\n"
                                   "%.built: %\n\tgcc -O2 -g -D_GNU_SOURCE -I. -c $< -o /tmp/$(notdir $@)\n")
    stage.open()
    jobs = len(CORES) + stage.random.choice([0, 1, len(CORES)])
    build = node.spawn(f"sleep {stage.between(0, 3)}; while make -s -C {tree} -j {jobs}; do :; done",
                       RECORDER)
    stage.record(SECONDS)
    if build.poll() is not None:
        raise RuntimeError("the compile failed")
    return Truth()


def with_actor(stage: Stage, role: str, *arguments: float) -> Truth:
    node = stage.node()
    stage.decoys(node)
    stage.open()
    node.spawn("exec " + stage.actor(stage.name(), stage.between(0, 1), role, *arguments), stage.anyone())
    stage.record(SECONDS + 4)
    return Truth()


def warming_cache(stage: Stage) -> Truth:
    return with_actor(stage, "cache", stage.between(100, 400), stage.between(1, 3))


def collected_garbage(stage: Stage) -> Truth:
    return with_actor(stage, "sawtooth", stage.between(10, 40), stage.between(2, 12))


def late_reaper(stage: Stage) -> Truth:
    return with_actor(stage, "orphans", stage.between(0.05, 0.5), stage.between(0.5, 3))


def mixed_cluster(stage: Stage) -> Truth:
    """A head node, workers that compute and workers that hold data."""
    head, *workers = (stage.node(container=True, memory_mib=400) for _ in range(7))
    solver, store = stage.name(), stage.name()
    head.spawn(f"exec load {stage.name()} {FOREVER} -d 5 -m 40", RECORDER)
    for number, node in enumerate(stage.random.sample(workers, len(workers))):
        node.spawn(f"exec load {solver} {FOREVER} -d {stage.random.randint(28, 33)} -m 10" if number % 2 else
                   f"exec load {store} {FOREVER} -d 3 -m {stage.random.randint(150, 170)}", RECORDER)
    stage.record(SECONDS)
    return Truth()


DRILLS: list[Drill] = [idle_node, decoys_alone, job_on_every_core, parallel_compile, warming_cache,
                       collected_garbage, late_reaper, mixed_cluster]
