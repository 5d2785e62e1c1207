"""Real Slurm on the test cluster, with slurmdbd and MariaDB where wanted."""

import os
import subprocess
from pathlib import Path

from cluster import Cluster, wait_for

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


class SlurmCluster(Cluster):
    boot_script = Path(__file__).with_name("boot_slurm.sh")

    def __init__(self, nodes=3, cgroups=True, own_load=False, accounting=False, settings="", node_settings=""):
        self.accounting, self.settings, self.node_settings = accounting, settings, node_settings
        super().__init__(nodes, cgroups, own_load)

    def configure(self, etc):
        (etc / "slurm").mkdir()
        (etc / "munge.key").write_bytes(os.urandom(64))
        (etc / "munge.key").chmod(0o600)
        tracking = (
            "proctrack/cgroup\nTaskPlugin=task/affinity,task/cgroup"
            if self.controllers
            else "proctrack/linuxproc\nTaskPlugin=task/affinity"
        )
        hardware = subprocess.check_output(["slurmd", "-C"], text=True).split("RealMemory")[0].split(maxsplit=1)[1]
        for name, text in {
            "slurm/cgroup.conf": "CgroupPlugin=cgroup/v1\nConstrainCores=yes\nConstrainRAMSpace=yes\n",
            "slurm/gres.conf": "Name=gpu File=/run/gpu[0-3]\n",
            "slurm/slurm.conf": SLURM_CONF.format(
                tracking=tracking, nodes=len(self.nodes), hardware=hardware + self.node_settings
            )
            + self.settings,
        }.items():
            (etc / name).write_text(text)
        if self.accounting:
            with open(etc / "slurm/slurm.conf", "a") as configuration:
                configuration.write(ACCOUNTING_CONF)
            (etc / "slurm/slurmdbd.conf").write_text(SLURMDBD_CONF)
            (etc / "slurm/slurmdbd.conf").chmod(0o600)

    def wait_until_idle(self):
        wait_for(lambda: self.run("sinfo -h -o '%D %t'").stdout.strip() == f"{len(self.nodes)} idle", 120)
