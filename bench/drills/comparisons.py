"""Drills of `outlier`, `straggler` and `unusual`."""

from pathlib import Path

from .stage import CORES, FOREVER, RECORDER, Drill, Stage, Truth


def outlier(stage: Stage) -> Truth:
    """Among workers that run one program, beside a head node that is busier than any of them."""
    head, *workers = (stage.node(container=True, memory_mib=600) for _ in range(stage.random.randint(4, 5)))
    odd, job, name = stage.random.choice(workers), stage.name(), stage.name()
    resource = stage.random.choice(["cpu", "memory", "network"])
    user = RECORDER if resource == "network" and not stage.privileged else stage.anyone()
    stage.decoys(head, percent=40)
    head.spawn("exec " + stage.actor(stage.name(), 0, "sink", 7000), RECORDER)
    for node in workers:
        node.spawn(f"exec load {job} {FOREVER} -d {stage.random.randint(5, 8)} -m 20", RECORDER)
    stage.open()
    odd.spawn("exec " + {
        "cpu": f"load {name} {FOREVER} -t {(len(CORES) + 1) // 2} -d {stage.random.randint(75, 95)}",
        "memory": f"load {name} {FOREVER} -d 0 -m {stage.random.randint(200, 400)}",
        "network": stage.actor(name, 0, "send", "10.77.0.1", 7000, 1, stage.between(0.3, 1), 0.05),
    }[resource], user)
    stage.record(8)
    return Truth("outlier", resource, node=odd.name, culprits=[name])


def barrier(stage: Stage) -> Path:
    board = stage.scratch / "board"
    board.write_bytes(bytes(4096))
    board.chmod(0o666)
    return board


def spinning_straggler(stage: Stage) -> Truth:
    """Two ranks that spin while they wait, under Open MPI or on two nodes, and an intruder beside one."""
    job, name, slow = stage.name(), stage.name(), stage.random.randrange(2)
    with_mpi, step = stage.random.random() < 0.5, stage.between(0.01, 0.05)
    nodes = [stage.node()] * 2 if with_mpi else [stage.node(container=True) for _ in range(2)]
    board = barrier(stage)
    stage.decoys(nodes[1 - slow], percent=2)
    stage.open()
    if with_mpi:
        ranks = (f"-np 1 taskset -c {core} " + stage.actor(job, 0, "mpi", step).replace("-IS", "-I")
                 for core in CORES[:2])
        nodes[0].spawn(f"HOME=$PWD exec mpirun --oversubscribe --bind-to none {' : '.join(ranks)}", RECORDER)
    for rank, node in enumerate([] if with_mpi else nodes):
        node.spawn(f"PMI_RANK={rank} exec taskset -c {CORES[rank]} "
                   + stage.actor(job, 0, "rank", board, 2, step, "spin"), RECORDER)
    nodes[slow].spawn(f"exec taskset -c {CORES[slow]} "
                      + stage.actor(name, stage.between(2, 4), "work", 1, 0, stage.between(0.4, 1)), "bob")
    stage.record(10)
    return Truth("straggler", "cpu", node=nodes[slow].name, culprits=[name, job][:1 + stage.hides("bob")],
                 out_of_sight=stage.hides("bob"))


def sleeping_straggler(stage: Stage) -> Truth:
    """Four ranks that sleep while they wait. One has more to do, or a quota."""
    nodes, job, slow = [], stage.name(), stage.random.randrange(4)
    limited, board, step = stage.random.random() < 0.5, barrier(stage), stage.between(0.01, 0.02)
    for rank in range(4):
        nodes.append(stage.node(container=True, cores=0.1 if limited and rank == slow else None))
    stage.decoys(nodes[slow - 1], percent=10)
    stage.open()
    for rank, node in enumerate(nodes):
        own = step * (stage.between(4, 7) if rank == slow and not limited else 1)
        node.spawn(f"PMI_RANK={rank} exec " + stage.actor(job, 0.5, "rank", board, 4, own, "sleep"), RECORDER)
    stage.record(10)
    return Truth("straggler", "cpu", node=nodes[slow].name, culprits=[job])


def unusual(stage: Stage) -> Truth:
    """A command does much more than it did, in a baseline or in the recording's own past."""
    node, name, has_baseline = stage.node(), stage.name(), stage.random.random() < 0.5
    change = stage.between(13, 15) if has_baseline else stage.between(22, 24)
    stage.decoys(node)
    stage.open()
    before, after = stage.between(0.02, 0.1), stage.between(0.5, 0.7)
    node.spawn("exec " + stage.actor(name, change, "work", 1, before, after), stage.anyone())
    if has_baseline:
        stage.record(11, path=stage.recording.with_suffix(".baseline"))
    stage.record(8 if has_baseline else 29)
    return Truth("unusual", "cpu", culprits=[name], has_baseline=has_baseline)


DRILLS: list[Drill] = [outlier, spinning_straggler, sleeping_straggler, unusual]
