"""The request for next time, from the kernel's peaks and from a real slurmdbd."""

import unittest

from cluster import wait_for
from harness import CPUS, ClusterTest, main, needs_cgroups

MB = 2**20


def hold(megabytes, seconds):
    return f"python3 -c \"import time; held = b'x' * ({megabytes} << 20); time.sleep({seconds})\""


@needs_cgroups
class Peaks(ClusterTest):
    nodes = 1
    node_settings = "MemSpecLimit=100"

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
        self.assertIn("only just begun", report["sizing"]["basis"])
        self.assertEqual((report["sizing"]["memory_bytes"], report["sizing"]["options"]), (1000 * MB, None))
        self.assertNotIn("Next time", self.shell(f"jobtop report {job} --duration 0.5"))

    def test_no_more_is_advised_than_a_node_grants(self):
        job = self.submit("--mem=3500", f"echo started; srun --mem=50 {hold(100, 5)}")
        wait_for(lambda: not self.shell("squeue -h"))
        options = self.report(job)["sizing"]["options"]
        self.assertEqual(options, "--mem=3900M")
        self.shell(f"sbatch --test-only {options} job.sh")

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

    def test_an_ended_job_and_its_advice_pasted(self):
        script = f"echo started; srun {hold(260, 4)}"
        job = self.submit("-N2 -n2 -c2 --mem=2000 --time=30", script)
        wait_for(lambda: not self.shell("squeue -h"))
        report = self.report(job)
        self.assertEqual(report["sizing"]["options"], "--mem=400M --cpus-per-task=1 --time=0:02:00")
        self.assertAlmostEqual(report["efficiency"]["memory_percent"], 14.5, delta=1.5)
        minutes, seconds = self.shell(f"sacct -nP -j {job} -o TotalCPU").split()[0].split(":")
        self.assertAlmostEqual(report["efficiency"]["cpu_seconds"], 60 * int(minutes) + float(seconds), delta=0.02)
        again = self.submit(f"-N2 -n2 -c2 --mem=2000 --time=30 {report['sizing']['options']}", script)
        self.assertEqual(self.report(again, 30)["account"]["cause"], "completed")

    def test_one_request_for_an_array_that_the_controller_has_forgotten(self):
        job = self.submit("-a 1-4 --mem=1500", "echo started; " + hold("$SLURM_ARRAY_TASK_ID * 100", 3))
        wait_for(lambda: not self.shell("squeue -h -t all"), 90)
        text = self.shell(f"jobtop report {job} --check")
        self.assertIn("4 jobs: 4 ended", text)
        self.assertRegex(
            text, f"Efficiency of the ended tasks.*\nNext time, for all tasks of {job}: --mem=600M .*--time"
        )

    def test_without_cgroups_slurm_remembers_what_has_ended(self):
        for first in (f"srun {hold(400, 3)}", hold(400, 3)):
            job = self.submit("--mem=1000", f"{first}; echo started; sleep 100")
            self.assertGreater(self.report(job, 1)["sizing"]["peak_bytes"], 400 * MB, first)


@needs_cgroups
@unittest.skipUnless(CPUS >= 2, "these jobs need two CPUs")
class Pasted(ClusterTest):
    """The advice goes behind the job's own directives, and the job then runs packed on one node if it may."""

    nodes = 2
    accounting = True

    def paste(self, request, expected, first_run="", forgotten=False):
        script = f"#!/bin/bash\n#SBATCH --time=2 {request}\necho started; srun {hold(260, 3)}\n"
        (self.home / "sized.sh").write_text(script)
        # One CPU of each node is taken, so that the tasks are spread.
        others = [self.submit(f"-w {node} --mem=10", "echo started; sleep 100") for node in first_run.split()]
        job = self.shell("sbatch --parsable sized.sh")
        wait_for(lambda: job not in self.shell(f"squeue -h -o %i {'-t all' * forgotten}").split(), 90)
        options = self.report(job)["sizing"]["options"]
        self.assertEqual(options, expected, request)
        self.cancel_jobs()
        again = self.shell(f"sbatch --parsable --wait {options} sized.sh")
        if others:
            self.assertEqual(self.shell(f"sacct -nXP -o NNodes -j {job},{again}").split(), ["2", "1"])

    def test_by_the_cpu(self):
        self.paste("-n2 --mem-per-cpu=900", "--mem-per-cpu=400M", "n1 n2", forgotten=True)
        self.paste("-c2 --mem-per-cpu=900 -n1", "--mem-per-cpu=400M --cpus-per-task=1")

    def test_by_the_node(self):
        self.paste("-n2 --mem=1500", "--mem=800M", "n1 n2")
        self.paste("-N2 --ntasks-per-node=1 --mem=1500", "--mem=400M")

    def test_by_the_gpu(self):
        self.paste(
            "-n1 --gpus=1 --cpus-per-gpu=2 --mem-per-gpu=1500", "--mem-per-gpu=400M --cpus-per-gpu=1", forgotten=True
        )

    def test_of_two_requests_for_gpus_ours_counts(self):
        job = self.submit("--gpus-per-node=4 --gres=gpu:2", "echo started $SLURM_GPUS_ON_NODE")
        self.assertIn("started 2", self.log(job))


if __name__ == "__main__":
    main()
