"""Why a job does not start, in figures, and commands that mend it when pasted."""

from cluster import wait_for
from harness import ClusterTest, main


class Pending(ClusterTest):
    nodes = 1
    accounting = True
    settings = "AccountingStorageEnforce=limits\n"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster.run("sacctmgr -i add account lab && sacctmgr -i add user tester account=lab", root=True)
        wait_for(lambda: cls.cluster.run("sbatch --test-only --wrap true").returncode == 0)

    def explain(self, options, reason):
        job = self.submit(options, "echo started; sleep 100", ready=None)
        wait_for(lambda: reason in self.shell(f"squeue -h -j {job} -o %r"))
        result = self.cluster.run(f"jobtop report {job}")
        self.assertEqual(result.returncode, 3)
        return job, result.stdout + result.stderr

    def paste_last_command(self, job, text):
        self.shell(text[text.rindex("scontrol") :].splitlines()[0])
        self.await_log(job, "started")

    def test_too_long_for_its_partition(self):
        job, text = self.explain("--time=90", "PartitionTimeLimit")
        self.assertIn("0:30:00 more than partition all allows", text)
        self.assertNotIn("waits for it to start", text)
        self.paste_last_command(job, text)

    def test_a_dependency_that_failed(self):
        first = self.submit("", "echo started; sleep 2; exit 1")
        job, text = self.explain(f"--dependency=afterok:{first}", "NeverSatisfied")
        self.assertIn(f"jobtop report {first} says why", text)
        self.paste_last_command(job, text)

    def test_it_goes_on_waiting_for_a_dependency_that_has_not_failed(self):
        other = self.submit("--hold", "echo started", ready=None)
        first = self.submit("", "echo started; sleep 2; exit 1")
        job, text = self.explain(f"--dependency=afterok:{first}:{other}", "NeverSatisfied")
        self.shell(text[text.rindex("scontrol") :].splitlines()[0])
        self.assertEqual(self.shell(f"squeue -h -j {job} -o %E"), f"afterok:{other}(unfulfilled)")
        self.shell(f"scontrol release {other}")
        self.await_log(job, "started")

    def test_the_qos_of_its_partition_overrides_its_own(self):
        self.shell("sacctmgr -i add qos short MaxWall=5; sacctmgr -i modify qos normal set MaxWall=30", root=True)
        self.addCleanup(self.shell, "sacctmgr -i modify qos normal set MaxWall=-1", root=True)
        wait_for(lambda: "QOS=short" in self.shell("scontrol show assoc_mgr flags=qos"))
        self.shell("scontrol create PartitionName=brief Nodes=n1 QoS=short", root=True)
        job, text = self.explain("--partition=brief --time=20", "QOSMaxWall")
        self.assertIn("0:15:00 more than the QOS short of partition brief allows", text)
        self.paste_last_command(job, text)

    def test_who_holds_the_node(self):
        first = self.submit("--exclusive --time=7", "echo started; sleep 100")
        self.assertRegex(
            self.explain("", "Resources")[1], rf"Job {first} of tester holds \d+ CPUs? on n1, and must end by 20"
        )

    def test_a_limit_of_its_qos(self):
        for limit, megabytes, reason, words in (
            ("MaxTRESPerJob", 500, "QOSMaxMemoryPerJob", "300 MB more than its QOS normal allows one job"),
            ("MaxTRESPerUser", 600, "QOSMaxMemoryPerUser", "200 MB more than its QOS normal allows each user"),
            (
                "MaxTRESPerNode",
                700,
                "QOSMaxMemoryPerNode",
                "800 MB on a node, which is 100 MB more than its QOS normal",
            ),
            ("MinTRESPerJob", 900, "QOSMinMemory", "its QOS normal requires at least 900 MB"),
        ):
            change = f"sacctmgr -i modify qos normal set {limit}=mem="
            with self.subTest(limit):
                self.shell(f"{change}{megabytes}M", root=True)
                try:
                    wait_for(lambda: f"mem={megabytes}" in self.shell("scontrol show assoc_mgr flags=qos"))
                    text = self.explain("--mem=800", reason)[1]
                finally:
                    self.cancel_jobs()
                    self.shell(f"{change}-1", root=True)
                self.assertIn(words, text)
                self.assertIn("cannot start", text)
                self.assertNotIn("waits for it to start", text)


if __name__ == "__main__":
    main()
