"""A real deployment on one computer: the server and each member as a machine of its own.

Where the system allows it, each machine has its own network, in which a member reaches only the
server's public address, and its own mounts, in which a member cannot see the server's folder.
nginx shares the server's, since the SuperLink listens on loopback. Otherwise all is on loopback.
"""

import os
import shutil
import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fedunlearn.deployment.trial import write_trial
from fedunlearn.engines.processes import free_port
from fedunlearn.offline import OFFLINE

PUBLIC = "10.77.0.1"
SEARCHED = [sysconfig.get_path("scripts"), *os.get_exec_path(), "/usr/sbin", "/sbin"]
ENVIRONMENT = os.environ | OFFLINE | {"PATH": os.pathsep.join(SEARCHED), "no_proxy": "*"}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
NGINX = shutil.which("nginx", path=ENVIRONMENT["PATH"])


def may_make_namespaces():
    command = ["sh", "-c", "unshare -nm ip link add name one type veth peer name two"]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True).returncode == 0


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


def kill(process):
    """As a power cut would: the process and all that it started, with no warning."""
    with suppress(psutil.NoSuchProcess):
        process.suspend()
        for victim in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                victim.kill()
    process.wait()


class Machine:
    def __init__(self, folder, isolated):
        folder.mkdir(exist_ok=True)
        self.folder, self.environment, self.processes, self._enter = folder, ENVIRONMENT, {}, []
        if isolated:
            holder = self.start("holder", "unshare", "-nm", "sleep", "infinity")
            wait_for(lambda: holder.name() == "sleep")
            self.pid = str(holder.pid)
            self._enter = ["nsenter", "-t", self.pid, "-n", "-m", "-w"]
            self.run("ip", "link", "set", "lo", "up")

    def start(self, name, *command):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = process = psutil.Popen(
                [*self._enter, *map(str, command)],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return process

    def run(self, *command, status=0):
        done = subprocess.run(
            [*self._enter, *map(str, command)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=1800,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def stop(self, name):
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            process.terminate()
            process.wait(20)
        kill(process)

    def switch_off(self):
        for name in reversed(list(self.processes)):
            self.stop(name)


class Machines:
    """Each member gets its folder from `setup` as `site`, and its tables as `tables`."""

    def __init__(self, root, federation):
        self.isolated = may_make_namespaces()
        self.names = sorted(path.name for path in federation.iterdir())
        self.host = PUBLIC if self.isolated else "127.0.0.1"
        self.port, self.link_port = free_port(), free_port()
        self.server, self.members = Machine(root / "server", self.isolated), {}
        trial = self.server.folder / "trial"
        write_trial(trial, self.names, f"{self.host}:{self.port}", self.link_port)
        self.home = trial / "server"
        self.server.environment = ENVIRONMENT | {"FLWR_HOME": str(self.home)}
        for number, name in enumerate(self.names):
            self.members[name] = member = Machine(root / name, self.isolated)
            shutil.move(trial / "members" / name, member.folder / "site")
            shutil.copytree(federation / name, member.folder / "tables")
            if self.isolated:
                self._connect(member, f"to{number}", f"10.77.0.{number + 2}")

    def __enter__(self):
        try:
            self.server.start("nginx", "nginx", "-p", self.home, "-c", "nginx.conf")
            self.start_superlink()
            for name in self.names:
                self.start_supernode(name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for machine in (*self.members.values(), self.server):
            machine.switch_off()

    def start_superlink(self):
        (self.server.folder / "superlink.log").unlink(missing_ok=True)
        self.server.start("superlink", "fedunlearn", "superlink", self.home)
        wait_for(lambda: "is ready" in self.server.log("superlink"))

    def start_supernode(self, name):
        command = ["fedunlearn", "supernode", "site", "--data", "tables", "--state", "state"]
        self.members[name].start("supernode", *command)

    def state(self, name):
        return Path(self.members[name].folder, "state")

    def _connect(self, member, cable, address):
        self.server.run(
            "ip", "link", "add", cable, "type", "veth", "peer", "name", "eth0", "netns", member.pid
        )
        ends = ((self.server, cable, PUBLIC, address), (member, "eth0", address, PUBLIC))
        for machine, device, own, peer in ends:
            machine.run("ip", "address", "add", own, "peer", peer, "dev", device)
            machine.run("ip", "link", "set", device, "up")
        member.run("mount", "-t", "tmpfs", "none", self.server.folder)
