"""A real Slurm cluster with sshd on this machine: a login host and nodes, each in namespaces of its own.

No host can reach anything but the others. Slurm gets cgroups if this machine has cgroup v1, nested under the caller's
own, and otherwise runs without. It needs root.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from idle_cpus import OwnLoad, own_cgroup

BUILD = Path(os.environ.get("JOBTOP_BUILD", Path(__file__).parents[2] / "build")).resolve()
CONTROLLERS = ("cpuset", "freezer", "memory")
HAS_CGROUP_V1 = all(Path("/sys/fs/cgroup", name, "tasks").exists() for name in CONTROLLERS)
# From the build folder to the user's PATH.
PROGRAMS = {
    "jobtop": "jobtop",
    "jobtop-collector": "jobtop-collector",
    "tests/wave-ompi-c": "wave",
    "tests/wave-mpich": "wave-mpich",
    "tests/wave-static": "wave-static",
    "tests/stack-shapes-O2": "stack-shapes",
    "tests/thread-load": "thread-load",
    "tests/libnvidia-ml.so.1": "libnvidia-ml.so.1",
    "../build-tools/bin/py-spy": "py-spy",
}
SLURM_CONF = """ClusterName=test
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
ProctrackType={tracking}
JobAcctGatherType=jobacct_gather/linux
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
TmpFS=/dev/shm
DefMemPerCPU=400
MessageTimeout=5
KillWait=2
ReturnToService=2
NodeName=n[1-{nodes}] {hardware} RealMemory=4000 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES MaxTime=60
"""
ACCOUNTING_CONF = """AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
JobAcctGatherFrequency=1
MinJobAge=2
"""
SLURMDBD_CONF = """DbdHost=login
SlurmUser=root
PidFile=/run/slurmdbd.pid
LogFile=/run/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


def wait_for(condition, seconds=30):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(0.1)
    return result


def children_of(pid):
    return [int(word) for word in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()]


class Cluster:
    def __init__(self, nodes=3, cgroups=True, own_load=False, accounting=False):
        self.accounting = accounting
        self.nodes = [f"n{number}" for number in range(1, nodes + 1)]
        self.controllers = CONTROLLERS if cgroups and HAS_CGROUP_V1 else ()
        self.folder = Path(tempfile.mkdtemp(prefix="jobtop-test-", dir="/tmp"))
        self.home = self.folder / "home"
        # Limits on processes count by user, across clusters that run side by side.
        self.user_id = 1_000_000 + os.getpid()
        self.hosts, self.first_process = {}, {}
        self.load = OwnLoad() if own_load else None
        try:
            self._write_files()
            self._start_hosts()
        except BaseException:
            self.close()
            raise

    def _address(self, host):
        return f"10.88.0.{['login', *self.nodes].index(host) + 1}"

    def _write_files(self):
        etc, keys = self.folder / "etc", self.home / ".ssh"
        for folder in (etc / "slurm", keys, self.home / "bin"):
            folder.mkdir(parents=True)
        self.folder.chmod(0o755)
        for key in (etc / "host_key", keys / "id_ed25519"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (etc / "munge.key").write_bytes(os.urandom(64))
        (etc / "munge.key").chmod(0o600)
        tracking = (
            "proctrack/cgroup\nTaskPlugin=task/affinity,task/cgroup"
            if self.controllers
            else "proctrack/linuxproc\nTaskPlugin=task/affinity"
        )
        hardware = subprocess.check_output(["slurmd", "-C"], text=True).split("RealMemory")[0].split(maxsplit=1)[1]
        addresses = "".join(f"{self._address(host)} {host}\n" for host in ["login", *self.nodes])
        for name, text in {
            "hosts": "127.0.0.1 localhost\n" + addresses,
            "passwd": Path("/etc/passwd").read_text()
            + f"tester:*:{self.user_id}:{self.user_id}::{self.home}:/bin/bash\n",
            "group": Path("/etc/group").read_text() + f"tester:x:{self.user_id}:\n",
            "sshd_config": f"HostKey {etc}/host_key\nStrictModes no\nPasswordAuthentication no\n",
            "slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\nConstrainCores=yes\nConstrainRAMSpace=yes\n",
            "slurm/gres.conf": "Name=gpu File=/run/gpu[0-3]\n",
            "slurm/slurm.conf": SLURM_CONF.format(tracking=tracking, nodes=len(self.nodes), hardware=hardware),
        }.items():
            (etc / name).write_text(text)
        if self.accounting:
            with open(etc / "slurm/slurm.conf", "a") as configuration:
                configuration.write(ACCOUNTING_CONF)
            (etc / "slurm/slurmdbd.conf").write_text(SLURMDBD_CONF)
            (etc / "slurm/slurmdbd.conf").chmod(0o600)
        shutil.copy(keys / "id_ed25519.pub", keys / "authorized_keys")
        (keys / "known_hosts").write_text("* " + (etc / "host_key.pub").read_text())
        # Real logins print things too.
        (self.home / ".bashrc").write_text("[[ $SSH_CONNECTION ]] && printf 'Welcome\\nno newline here'\n")
        for source, name in PROGRAMS.items():
            if (BUILD / source).exists():
                shutil.copy(BUILD / source, self.home / "bin" / name)
        subprocess.run(["chown", "-R", f"{self.user_id}:{self.user_id}", self.home], check=True)

    def _cgroup(self, controller):
        return own_cgroup(controller) / self.folder.name

    def _join_cgroups(self, host):
        for controller in self.controllers:
            group = self._cgroup(controller) / host
            for level in (group.parent, group):
                level.mkdir(exist_ok=True)
                for name in ("cpuset.cpus", "cpuset.mems") if controller == "cpuset" else ():
                    (level / name).write_text((level.parent / name).read_text())
            (group / "cgroup.procs").write_text("0")

    def _start_hosts(self):
        for host in ["login", *self.nodes]:
            process = self.hosts[host] = subprocess.Popen(
                [
                    "unshare",
                    "--net",
                    "--uts",
                    "--ipc",
                    "--mount",
                    "--cgroup",
                    "--pid",
                    "--mount-proc",
                    "--kill-child",
                    "bash",
                    Path(__file__).with_name("host.sh"),
                    host,
                    self.folder,
                    self.load.enter() if self.load else "true",
                    *self.controllers,
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
                preexec_fn=lambda: self._join_cgroups(host),
            )
            process.stdout.readline()
            self.first_process[host] = children_of(process.pid)[0]
            if host == "login":
                self._ip(host, "link add eth0 type bridge")
            else:
                self._ip(
                    "login", f"link add {host} up master eth0 type veth peer name eth0 netns {self.first_process[host]}"
                )
            self._ip(host, f"address add {self._address(host)}/24 dev eth0\nlink set eth0 up\nlink set lo up")
            process.stdin.write(b"\n")
            if process.stdout.readline() != b"up\n":
                raise RuntimeError(f"{host} did not come up")
        self.wait_until_idle()

    def _ip(self, host, commands):
        subprocess.run(
            ["nsenter", "--net", f"--target={self.first_process[host]}", "ip", "-batch", "-"],
            input=commands + "\n",
            text=True,
            check=True,
        )

    def wait_until_idle(self):
        wait_for(lambda: self.run("sinfo -h -o '%D %t'").stdout.strip() == f"{len(self.nodes)} idle", 120)

    def plug(self, node, plugged):
        self._ip("login", f"link set {node} {'up' if plugged else 'down'}")

    def command(self, script, host="login", root=False):
        become = [] if root else ["setpriv", f"--reuid={self.user_id}", f"--regid={self.user_id}", "--clear-groups"]
        sanitizers = [f"{name}={value}" for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")]
        return [
            "nsenter",
            f"--target={self.first_process[host]}",
            "--net",
            "--uts",
            "--ipc",
            "--mount",
            "--pid",
            f"--wd={self.home}",
            *become,
            "env",
            "-i",
            f"HOME={self.home}",
            f"TMPDIR={self.home}",
            "USER=tester",
            "SHELL=/bin/bash",
            "TERM=xterm-256color",
            "LANG=C.UTF-8",
            f"PATH={self.home}/bin:/usr/bin:/usr/sbin",
            *sanitizers,
            "bash",
            "--norc",
            "-c",
            script,
        ]

    def run(self, script, host="login", root=False, timeout=120):
        return subprocess.run(
            self.command(script, host, root),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )

    def close(self):
        for process in self.hosts.values():
            process.communicate(b"")
        for controller in self.controllers:
            for folder, _, _ in os.walk(self._cgroup(controller), topdown=False):
                os.rmdir(folder)
        if self.load:
            self.load.close()
        shutil.rmtree(self.folder)
