"""Nodes on a bridge in a network namespace, so that the host's own network is never touched."""

import functools
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from .cgroups import cgroups_problem
from .node import Node, NodeSpec, write_accounts
from .support import BUILD, LAPWING, make_keys, shell, ssh_defaults, sshd_config


@functools.cache
def lab_problem() -> str | None:
    if os.geteuid() != 0:
        return "needs root"
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "ip", "link", "add",
                       "br0", "type", "bridge"], capture_output=True).returncode != 0:
        return "needs the right to make namespaces"
    return cgroups_problem()


class Lab:
    """Node nK has the addresses 10.77.0.K and fd77::K. Others in those ranges never answer."""

    def __init__(self) -> None:
        self.name = "lapwing-" + secrets.token_hex(3)
        self.folder = Path(tempfile.mkdtemp(prefix=self.name, dir="/tmp"))
        self.folder.chmod(0o755)
        self.nodes: dict[str, Node] = {}
        self.ssh_config = self.folder / "ssh_config"
        make_keys(self.folder)
        (self.folder / "sshd_config").write_text(sshd_config(self.folder))
        write_accounts(self.folder)
        for program in (LAPWING, *(BUILD / "workloads").iterdir()):
            shutil.copy(program, self.folder)
        self.configure("")
        shell(f"""ip netns add {self.name}; ip -n {self.name} -batch - <<END
link set lo up
link add br0 type bridge
addr add 10.77.0.254/24 dev br0
addr add fd77::254/64 dev br0 nodad
link set br0 up
END""")

    def configure(self, ssh_options: str) -> None:
        """Writes the ssh configuration, with these lines ahead of the lab's own."""
        names = "".join(f"Host n{k}\n  HostName 10.77.0.{k}\n" for k in range(1, 254))
        self.ssh_config.write_text(f"{ssh_options}\n{names}{ssh_defaults(self.folder)}")

    def add(self, spec: NodeSpec | None = None, start: bool = True, wait: bool = True) -> Node:
        number = len(self.nodes) + 1
        netns = f"{self.name}-{number}"
        node = self.nodes[f"n{number}"] = Node(f"n{number}", netns, self.folder, spec or NodeSpec())
        shell(f"""ip netns add {netns}
ip -n {self.name} link add v{number} master br0 up type veth peer name eth0 netns {netns}
ip -n {netns} -batch - <<END
addr add 10.77.0.{number}/24 dev eth0
addr add fd77::{number}/64 dev eth0 nodad
link set eth0 up
link set lo up
END""")
        if start:
            node.start(wait)
        return node

    def add_many(self, count: int, spec: NodeSpec | None = None) -> list[Node]:
        nodes = [self.add(spec, wait=False) for _ in range(count)]
        for node in nodes:
            node.wait_until_listening()
        return nodes

    def set_cable(self, node: Node, plugged: bool) -> None:
        shell(f"ip -n {self.name} link set v{node.name[1:]} {'master br0' if plugged else 'nomaster'}")

    def on_hub(self, *argv: str | Path) -> list[str]:
        """The command line that runs `argv` where the nodes can be reached."""
        return ["nsenter", f"--net=/run/netns/{self.name}", *map(str, argv)]

    def lapwing(self, subcommand: str, *arguments: str | Path) -> list[str]:
        return self.on_hub(LAPWING, subcommand, "-F", self.ssh_config, *arguments)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *exception: object) -> None:
        for node in self.nodes.values():
            node.stop()
        for node in self.nodes.values():
            if node.cgroup:
                node.cgroup.remove()
            shell(f"ip netns del {node.netns}")
        shell(f"ip netns del {self.name}")
        shutil.rmtree(self.folder)
