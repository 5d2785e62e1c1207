"""Real Grid Engine on the test cluster, from Debian's packages as ./dev unpacks them."""

import os
import re
import shutil
from pathlib import Path

from cluster import Cluster, wait_for

PACKAGES = Path(__file__).parents[2] / "build-gridengine"
BOOTSTRAP = """admin_user none
default_domain none
ignore_fqdn true
spooling_method berkeleydb
spooling_lib libspoolb
spooling_params /run/spooldb
binary_path /usr/sbin
qmaster_spool_dir /run/qmaster
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""
# Over Debian's defaults. The daemons report every two seconds, so that no test waits for them.
CONFIGURATION = {
    "execd_spool_dir": "/run/execd",
    "mailer": "/bin/true",
    "shell_start_mode": "unix_behavior",
    "login_shells": "none",
    "load_report_time": "00:00:02",
    "reporting_params": "accounting=true reporting=false flush_time=00:00:01",
}
PARALLEL_ENVIRONMENT = """pe_name {name}
slots 999
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule {rule}
control_slaves TRUE
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
"""


class GridEngineCluster(Cluster):
    boot_script = Path(__file__).with_name("boot_grid_engine.sh")

    def configure(self, etc):
        root, shared = self.folder / "sge", PACKAGES / "usr/share/gridengine"
        shutil.copytree(PACKAGES / "var/lib/gridengine", root, symlinks=True)
        (root / "default/common").mkdir(parents=True)
        (etc / "packages").symlink_to(PACKAGES)
        configuration = (shared / "default-configuration").read_text()
        for name, value in CONFIGURATION.items():
            configuration = re.sub(rf"(?m)^{name}\s.*", f"{name} {value}", configuration)
        self.variables = [f"SGE_ROOT={root}", "SGE_CELL=default", "SGE_QMASTER_PORT=6444", "SGE_EXECD_PORT=6445"]
        for path, text in {
            root / "default/common/bootstrap": BOOTSTRAP,
            root / "default/common/act_qmaster": "login\n",
            etc / "configuration": configuration,
            etc / "smp": PARALLEL_ENVIRONMENT.format(name="smp", rule="$pe_slots"),
            etc / "mpi": PARALLEL_ENVIRONMENT.format(name="mpi", rule="$fill_up"),
            etc / "variables": f"export {' '.join(self.variables)}\nnodes='{' '.join(self.nodes)}'\n"
            f"slots={len(os.sched_getaffinity(0))}\n",
        }.items():
            path.write_text(text)

    def wait_until_idle(self):
        wait_for(
            lambda: len(re.findall(r"(?m)^all.q@.* lx-\S+ *$", self.run("qstat -f").stdout)) == len(self.nodes), 90
        )
