"""The request for next time, from the kernel's peaks and from a real slurmdbd."""

import re
import shlex
import unittest

from cluster import wait_for
from harness import CPUS, ClusterTest, main, needs_cgroups, needs_small_collector

MB = 2**20


def hold(megabytes, seconds):
    return f"python3 -c \"import time; held = b'x' * ({megabytes} << 20); time.sleep({seconds})\""


@needs_cgroups
class Peaks(ClusterTest):
    nodes = 1
    node_settings = "MemSpecLimit=100"

    @needs_small_collector
    def test_a_peak_from_before_jobtop_came(self):
        job = self.submit("--mem=800", f"{hold(700, 0)}; echo started; sleep 100")
        sizing = self.report(job, 0.5)["sizing"]
        self.assertAlmostEqual(sizing["peak_bytes"] / MB, 720, delta=20)
        self.assertGreaterEqual(sizing["memory_bytes"], 800 * MB)

    def test_page_cache_is_no_need(self):
        job = self.submit("--mem=1000", "dd if=/dev/zero of=large bs=1M count=400; echo started; sleep 100")
        report = self.report(job, 0.5)
        if report["nodes"][0]["memory"]["shared_bytes"] > 300 * MB:
            self.skipTest("/tmp is a tmpfs here, whose files are a need")
        if report["nodes"][0]["memory"]["cache_bytes"] < 380 * MB and report["sizing"]["peak_bytes"] >= 50 * MB:
            # Some virtual machines drop their cache at once. Nothing then tells what the peak was, and the report says so.
            return self.assertIn("may include page cache", report["sizing"]["basis"])
        self.assertLess(report["sizing"]["peak_bytes"], 50 * MB)
        self.assertEqual((report["sizing"]["memory_bytes"], report["sizing"]["options"]), (1000 * MB, None))
        self.assertNotIn("Next time", self.shell(f"jobtop report {job} --duration 0.5"))

    def test_no_more_is_advised_than_a_node_grants(self):
        job = self.submit("--mem=3500", "echo started; srun tail /dev/zero")
        wait_for(lambda: not self.shell("squeue -h"))
        options = self.report(job)["sizing"]["options"]
        self.assertEqual(options, "--mem=3900M")
        self.shell(f"sbatch --test-only {options} job.sh")

    def test_a_report_has_one_value_for_memory_that_was_full_and_is_free_again(self):
        script = "import time; held = b'x' * (360 << 20); print('started'); time.sleep(7); del held; time.sleep(2)"
        job = self.submit("--mem=400", f'python3 -uc "{script}"')
        text = self.shell(f"jobtop report {job} --duration 30")
        self.assertEqual(re.findall(r"--mem=(\w+)", text), ["500M", "500M"], text)

    def test_without_accounts_an_ended_job_is_unknown(self):
        job = self.submit("", "echo started")
        wait_for(lambda: not self.shell("squeue -h"))
        report = self.report(job)
        self.assertEqual((report["sizing"]["memory_bytes"], report["efficiency"]["cpu_percent"]), (None, None))
        self.assertIn("unknown, because Slurm keeps no accounts", report["sizing"]["basis"])


class Accounts(ClusterTest):
    nodes = 2
    cgroups = False
    accounting = True

    def test_readings_and_a_short_run_justify_no_cut(self):
        job = self.submit("-N2 -n2 -c2 --mem=2000 --time=30", f"echo started; srun {hold(260, 4)}")
        wait_for(lambda: not self.shell("squeue -h"))
        report = self.report(job)
        self.assertIsNone(report["sizing"]["options"])
        self.assertIn("can miss a peak", report["sizing"]["basis"])
        self.assertAlmostEqual(report["efficiency"]["memory_percent"], 14.5, delta=1.5)
        minutes, seconds = self.shell(f"sacct -nP -j {job} -o TotalCPU").split()[0].split(":")
        self.assertAlmostEqual(report["efficiency"]["cpu_seconds"], 60 * int(minutes) + float(seconds), delta=0.02)

    def test_without_cgroups_slurm_remembers_what_has_ended(self):
        for first in (f"srun {hold(400, 3)}", hold(400, 3)):
            job = self.submit("--mem=1000", f"{first}; echo started; sleep 100")
            self.assertGreater(self.report(job, 1)["sizing"]["peak_bytes"], 400 * MB, first)


@needs_cgroups
@unittest.skipUnless(CPUS >= 2, "these jobs need two CPUs")
class Pasted(ClusterTest):
    """The advice goes behind the job's own directives."""

    nodes = 2
    accounting = True

    def paste(self, request, expected, forgotten=False, launch="srun"):
        script = f"#!/bin/bash\n#SBATCH --time=2 {request}\necho started; {launch} {hold(260, 1)}\n"
        (self.home / "sized.sh").write_text(script)
        job = self.shell("sbatch --parsable sized.sh")
        wait_for(lambda: job not in self.shell(f"squeue -h -o %i {'-t all' * forgotten}").split(), 90)
        sizing = self.report(job)["sizing"]
        self.assertEqual(sizing["options"], expected, (request, sizing))
        if expected:
            self.shell(f"sbatch --parsable --wait {expected} sized.sh")
        return sizing

    def test_more_memory_in_each_form(self):
        self.paste("-N2 -n2 --mem-per-cpu=200", "--mem-per-cpu=400M", forgotten=True)
        self.paste("-N2 --ntasks-per-node=1 --mem=200", "--mem=400M")
        self.paste("-n1 --gpus=1 --cpus-per-gpu=2 --mem-per-gpu=200", "--mem-per-gpu=400M")

    def test_a_step_that_was_killed_under_its_own_limit(self):
        self.assertIn("srun --mem=400M", self.paste("-n1 --mem=1000", None, launch="srun --mem=200")["basis"])

    def test_one_request_for_an_array_that_the_controller_has_forgotten(self):
        job = self.submit("-a 1-3 --mem=250", "echo started; " + hold("$SLURM_ARRAY_TASK_ID * 100", 2))
        wait_for(lambda: not self.shell("squeue -h -t all"), 90)
        self.assertIn(f"Next time, for all tasks of {job}: --mem=500M\n", self.shell(f"jobtop report {job}"))

    def test_a_peak_in_the_last_moment_bounds_the_cut(self):
        script = "echo started; sleep 61; python3 -c \"held = b'x' * (500 << 20)\""
        job = self.submit("--mem=1500", script)
        self.assertEqual(self.report(job, 90)["sizing"]["options"], "--mem=700M")
        self.shell(f"sbatch --wait --mem=700M --wrap {shlex.quote(hold(500, 0))}")

    def test_of_two_requests_for_gpus_ours_counts(self):
        job = self.submit("--gpus-per-node=4 --gres=gpu:2", "echo started $SLURM_GPUS_ON_NODE")
        self.assertIn("started 2", self.log(job))


if __name__ == "__main__":
    main()
