"""CPUs for the tests that judge a job by them, on a machine where something else may be running."""

import atexit
import contextlib
import os
import re
import tempfile
import threading
import time
from pathlib import Path


def own_cgroup(controller):
    """This process's group in a v1 hierarchy."""
    lines = (line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines())
    path = next(path for _, controllers, path in lines if controller in controllers.split(","))
    return Path(f"/sys/fs/cgroup/{controller}{path}")


def cpus_are_idle(stat="/proc/stat"):
    """Whether two of our CPUs are next to idle just now."""

    def idle_ticks():
        rows = (line.split() for line in Path(stat).read_text().splitlines())
        return {row[0]: int(row[4]) + int(row[5]) for row in rows if row and row[0].startswith("cpu")}

    before = idle_ticks()
    time.sleep(0.3)
    after = idle_ticks()
    return sum(after[f"cpu{cpu}"] - before[f"cpu{cpu}"] >= 24 for cpu in os.sched_getaffinity(0)) >= 2


def with_idle_cpus(test, attempt):
    """Runs `attempt` until it passes. A failure counts only if the CPUs were idle before it and after it."""
    for _ in range(3):
        if not any(cpus_are_idle() for _ in range(10)):
            break
        try:
            return attempt()
        except AssertionError:
            if cpus_are_idle() and cpus_are_idle():
                raise
    test.skipTest("other programs keep the CPUs busy; root on a machine with cgroup v1 could secure them")


def outweigh_other_programs(times):
    """Gives this process, and all that it starts, that many times the CPU of an ordinary one.

    Niceness would not do, since it counts only within a session.
    """
    if not OwnLoad.AVAILABLE:
        return
    outer = own_cgroup("cpu")
    group = outer if outer.name == f"jobtop-test-{os.getpid()}" else outer / f"jobtop-test-{os.getpid()}"
    if group != outer:
        group.mkdir()
        atexit.register(dissolve, group)
        (group / "cgroup.procs").write_text("0")
    (group / "cpu.shares").write_text(str(1024 * times))


def dissolve(group):
    for pid in (group / "cgroup.procs").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            (group.parent / "cgroup.procs").write_text(pid)
    group.rmdir()


class OwnLoad:
    """Secures the CPUs as a container does: a /proc/stat that counts only the processes of one cgroup.

    They must also outweigh other programs.
    """

    AVAILABLE = all(os.access(f"/sys/fs/cgroup/{name}/tasks", os.W_OK) for name in ("cpu", "cpuacct"))

    def __init__(self):
        self.group = Path(tempfile.mkdtemp(prefix="jobtop-test-", dir=own_cgroup("cpuacct")))
        self.file = tempfile.NamedTemporaryFile(prefix="jobtop-test-", dir="/tmp")
        os.chmod(self.file.name, 0o644)
        self.online = [int(cpu) for cpu in re.findall(r"^cpu(\d+)", Path("/proc/stat").read_text(), re.M)]
        self.closed = threading.Event()
        self._write()
        # A second Ctrl-C skips close(), and the cluster lives as long as this process does.
        self.writer = threading.Thread(target=self._keep_writing, daemon=True)
        self.writer.start()

    def _write(self):
        busy = [int(word) // 10**7 for word in (self.group / "cpuacct.usage_percpu").read_text().split()]
        now = int(time.monotonic() * 100)
        lines = (f"cpu{cpu} {busy[cpu]:12} 0 0 {now - busy[cpu]:12} 0 0 0 0\n" for cpu in self.online)
        os.pwrite(self.file.fileno(), "".join(lines).encode(), 0)

    def _keep_writing(self):
        while not self.closed.wait(0.03):
            self._write()

    def enter(self):
        """A shell command, for a process in a mount namespace of its own."""
        return f"echo 0 >{self.group}/cgroup.procs && mount --bind {self.file.name} /proc/stat"

    def close(self):
        self.closed.set()
        self.writer.join()
        self.file.close()
        self.group.rmdir()
