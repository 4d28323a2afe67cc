"""actor.py NAME START END ROLE [ARGUMENT...]: a process called NAME that plays a role.

START and END are Unix times. It is there from the moment that it is run, and acts between the two.
This file is copied into the lab's nodes, so it imports nothing of the project.
"""

import ctypes
import mmap
import os
import socket
import struct
import sys
import time
from typing import Callable, Iterator

MIB = 1 << 20
NAME, START, END = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
ROLES: dict[str, Callable[..., None]] = {}


def role(play: Callable[..., None]) -> Callable[..., None]:
    ROLES[play.__name__] = play
    return play


def call_self(name: str) -> None:
    ctypes.CDLL(None).prctl(15, name.encode())


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.time(), 0))


def spin_until(moment: float) -> None:
    while time.time() < moment:
        pass


def burn(seconds: float) -> None:
    until = time.process_time() + seconds
    while time.process_time() < until:
        sum(range(3000))


def every(period: float, start: float = START) -> Iterator[float]:
    """Yields the time since the start at each beat. Lost time is not made up for."""
    beat = start
    while beat < END:
        sleep_until(beat)
        yield time.time() - start
        beat = max(beat + period, time.time())


def take(mib: float) -> mmap.mmap:
    return mmap.mmap(-1, int(mib * MIB) + 1, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)


def fork_workers(count: int) -> None:
    for _ in range(count - 1):
        if os.fork() == 0:
            return


@role
def bursts(workers: str, length: str, *moments: str) -> None:
    fork_workers(int(workers))
    for moment in map(float, moments):
        sleep_until(moment)
        spin_until(moment + float(length))


@role
def broods(child: str, count: str, each: str, *moments: str) -> None:
    for moment in map(float, moments):
        sleep_until(moment)
        for _ in range(int(count)):
            if os.fork() == 0:
                call_self(child)
                burn(float(each))
                os._exit(0)
        for _ in range(int(count)):
            os.wait()


@role
def work(workers: str, before: str, after: str) -> None:
    """Each worker wants one share of a core before the start, and another from then on."""
    fork_workers(int(workers))
    for _ in every(0.02, time.time()):
        burn(0.02 * float(before if time.time() < START else after))


@role
def leak(mib_a_second: str, period: str) -> None:
    held = [take(float(mib_a_second) * float(period)) for _ in every(float(period))]
    sleep_until(END + len(held))


@role
def cache(mib: str, half_life: str) -> None:
    held: list[mmap.mmap] = []
    for elapsed in every(0.1):
        while len(held) < float(mib) * (1 - 0.5 ** (elapsed / float(half_life))) - 0.5:
            held.append(take(1))


@role
def sawtooth(mib_a_second: str, period: str) -> None:
    garbage: list[mmap.mmap] = []
    for _ in every(0.1):
        garbage.append(take(float(mib_a_second) / 10))
        if len(garbage) >= 10 * float(period):
            garbage.clear()


@role
def grab(mib: str, length: str, *moments: str) -> None:
    for moment in map(float, moments):
        sleep_until(moment)
        with take(float(mib)):
            time.sleep(float(length))


@role
def scan(path: str) -> None:
    """Works on a file that must stay in the cache."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as pages:
        for _ in every(0.05):
            pages[::mmap.PAGESIZE]


@role
def append(path: str, mib_a_second: str) -> None:
    with open(path, "ab", buffering=0) as file:
        for _ in every(0.2):
            file.write(bytes(int(float(mib_a_second) * MIB / 5)))


@role
def orphans(period: str, late: str) -> None:
    """Starts children, and waits for each that long after it has exited."""
    unreaped: list[tuple[float, int]] = []
    for elapsed in every(float(period)):
        if (pid := os.fork()) == 0:
            os._exit(0)
        unreaped.append((elapsed, pid))
        while unreaped and elapsed - unreaped[0][0] >= float(late):
            os.waitpid(unreaped.pop(0)[1], 0)


@role
def hang(fifo: str) -> None:
    """A parent sleeps uninterruptibly until its child has execed, and this child never gets that far."""
    os.mkfifo(fifo)
    sleep_until(START)
    os.posix_spawn("/bin/true", ["true"], os.environ,
                   file_actions=[(os.POSIX_SPAWN_OPEN, 0, fifo, os.O_RDONLY, 0)])


@role
def sink(port: str) -> None:
    with socket.create_server(("", int(port))) as server:
        connection = server.accept()[0]
        while connection.recv(MIB):
            pass


def connect_once_listening(address: str, port: int) -> socket.socket:
    while True:
        try:
            return socket.create_connection((address, port))
        except ConnectionRefusedError:
            if time.time() > START + 5:
                raise
            time.sleep(0.02)


@role
def send(address: str, port: str, streams: str, mib: str, period: str) -> None:
    """Stream K goes to the port that is K higher."""
    sleep_until(START - 0.3)
    stream = next((k for k in range(1, int(streams)) if os.fork() == 0), 0)
    with connect_once_listening(address, int(port) + stream) as connection:
        for _ in every(float(period)):
            connection.sendall(bytes(int(float(mib) * MIB)))


@role
def rank(board: str, ranks: str, step: str, waiting: str) -> None:
    """Computes for a step and meets the others, at a barrier in a shared file."""
    own = int(os.environ["PMI_RANK"])
    with open(board, "r+b") as file, mmap.mmap(file.fileno(), 0) as steps:
        for done, _ in enumerate(every(0), 1):
            burn(float(step))
            struct.pack_into("q", steps, 8 * own, done)
            while min(struct.unpack_from(f"{ranks}q", steps)) < done and time.time() < END:
                if waiting == "sleep":
                    time.sleep(0.002)


@role
def mpi(step: str) -> None:
    world = __import__("mpi4py.MPI").MPI.COMM_WORLD
    while world.allreduce(time.time() < END):
        burn(float(step))


call_self(NAME)
ROLES[sys.argv[4]](*sys.argv[5:])
sleep_until(END)
