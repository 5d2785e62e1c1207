"""GPUs as Slurm grants them, read through a stand-in for NVIDIA's library."""

import unittest

from cluster import BUILD
from harness import ClusterTest, alarms, main, processes


@unittest.skipUnless(
    (BUILD / "tests/libnvidia-ml.so.1").exists(), "nvml.h was not found; ./dev fetches it where there is micromamba"
)
class Gpus(ClusterTest):
    nodes = 4

    def look(self, job, *gpus, seconds=1):
        (self.home / "gpus").write_text("\n".join(gpus))
        return self.report(job, seconds, "STAND_IN_GPUS=$HOME/gpus LD_LIBRARY_PATH=$HOME/bin")

    def test_all_of_the_jobs_gpus_and_no_others(self):
        other = self.submit("-w n1 --gpus=1 --overcommit", "echo started; sleep 100")
        job = self.submit("-w n1 -n2 --overcommit --gpus-per-task=1", "srun --mpi=pmix wave idle; sleep 100")
        first, second = (p["pid"] for p in processes(self.report(job, 0.5)) if p["rank"] is not None)
        report = self.look(
            job,
            "GPU-a 50 1 100",
            f"GPU-b 100 60 100 {first}:30 {second}:30",
            "GPU-old 0 0 100",
            "GPU-d 0 0 100",
            seconds=3,
        )
        gpus = report["nodes"][0]["gpus"]
        self.assertEqual([gpu["id"] for gpu in gpus], ["GPU-b", "GPU-old"])
        self.assertEqual(gpus[1]["memory_used_bytes"], 2 << 20)
        self.assertEqual(
            gpus[0],
            {
                "id": "GPU-b",
                "name": "Stand-in",
                "busy_percent": 100,
                "memory_used_bytes": 60 << 20,
                "memory_total_bytes": 100 << 20,
                "power_watts": 250,
                "temperature_celsius": 71,
                "throttling": "power",
                "pids": [first, second],
                "ranks": [0, 1],
                "memory_busy_percent": 3,
                "clock_mhz": 1410,
                "power_limit_watts": 300,
                "sm_percent": None,
                "tensor_percent": None,
                "fault": None,
            },
        )
        self.assertEqual(list(alarms(report)), ["gpu-pileup"])
        self.assert_unharmed(job)
        self.assert_unharmed(other)

    def test_what_cannot_be_read_is_unknown_and_never_idle(self):
        job = self.submit("-w n1 --gpus=3", "srun --mpi=pmix wave idle")
        report = self.look(
            job, "GPU-refused -1 1 100", "GPU-mig -2 1 100", "GPU-elsewhere 90 1 100 999999:1", seconds=3
        )
        self.assertEqual(
            [(gpu["busy_percent"], gpu["pids"]) for gpu in report["nodes"][0]["gpus"]],
            [(None, []), (None, None), (90, None)],
        )
        self.assertEqual(report["findings"], [])
        for trouble, words in (("mismatch", "different versions"), ("hang", "not answered")):
            node = self.look(job, trouble)["nodes"][0]
            self.assertEqual((node["status"], node["gpus"]), ("ok", []))
            self.assertIn(words, node["gpu_problem"])
        self.assert_unharmed(job)

    def test_samples_unit_counters_instances_and_faults(self):
        job = self.submit("-w n1 --gpus=3", "srun --mpi=pmix wave idle")
        rank = next(p["pid"] for p in processes(self.report(job, 0.5)) if p["rank"] == 0)
        report = self.look(job, "GPU-new 5 1 100", f"GPU-mig -2 3 70 {rank}:3", "GPU-lost 0 0 100", seconds=3)
        new, instance, lost = report["nodes"][0]["gpus"]
        self.assertEqual([new[f"{key}_percent"] for key in ("busy", "memory_busy", "sm", "tensor")], [90, 60, 70, 40])
        self.assertEqual((instance["id"], instance["memory_total_bytes"], instance["ranks"]), ("MIG-2", 10 << 20, [0]))
        self.assertIn("off the bus", lost["fault"])
        self.assertIn("Xid 74", alarms(report)["bad-gpu"]["summary"])

    def test_the_step_takes_no_ports_and_no_gpus_whose_clocks_it_would_reset(self):
        job = self.submit("-w n1 --gpus=1", "echo started; sleep 100")
        self.assertNotIn("(null)", self.shell("scontrol show config | grep GpuFreqDef"))
        self.shell(f"jobtop report {job} --duration 0.5 --log steps.log")
        self.assertRegex((self.home / "steps.log").read_text(), "run srun .*--resv-ports=0.*--gres=none")

    def test_a_gpu_that_does_not_answer_keeps_its_number(self):
        other = self.submit("-w n1 --gpus=1 --overcommit", "echo started; sleep 100")
        job = self.submit("-w n1 --gpus=1 --overcommit", "srun --mpi=pmix wave idle")
        node = self.look(job, "GPU-mute 0 0 100", "GPU-b 50 1 100", "GPU-c 50 1 100")["nodes"][0]
        self.assertEqual([gpu["id"] for gpu in node["gpus"]], ["GPU-b"], other)

    def test_steps_on_some_nodes_and_uneven_gpus(self):
        for options, counts in (
            ("-N2 --gpus=8", [4, 4]),
            ("-N2 --gpus=5", [4, 1]),
            ("-N4 --gpus=10", [4, 4, 1, 1]),
            ("-N2 -n3 --gpus-per-task=1", [2, 1]),
            ("-N2 --exclusive", [4, 4]),
        ):
            job = self.submit(options, "srun --mpi=pmix wave idle")
            report = self.look(job, *(f"GPU-{number} 50 1 100" for number in range(4)))
            self.assertEqual([len(node["gpus"]) for node in report["nodes"]], counts, options)
            self.assertIn("in main", self.shell(f"jobtop gdb {job} --rank 1 -- -batch -ex bt"))
            self.assert_unharmed(job)
            self.cancel_jobs()

    def test_a_job_without_gpus_loads_nothing(self):
        node = self.look(self.submit("-n1", "echo started; sleep 100"), "hang")["nodes"][0]
        self.assertEqual((node["gpus"], node["gpu_problem"]), ([], ""))


class HeldGpus(Gpus):
    """Where a step sets no clocks, jobtop's holds the job's GPUs, so that it sees them under ConstrainDevices."""

    settings = 'GpuFreqDef=""\n'

    def test_the_step_takes_no_ports_and_no_gpus_whose_clocks_it_would_reset(self):
        job = self.submit("-w n1 --gpus=1", "echo started; sleep 100")
        self.shell(f"jobtop report {job} --duration 0.5 --log steps.log")
        self.assertRegex((self.home / "steps.log").read_text(), "run srun .*--resv-ports=0.*--gpus=1")


if __name__ == "__main__":
    main()
