"""When the cluster misbehaves, the job is unharmed, other nodes stay live, and jobtop tells the truth."""

import json

from cluster import wait_for
from harness import ClusterTest, FollowingTest, alarms, main, ranks


class Network(FollowingTest):
    def test_a_cable_pulled_for_seconds_and_for_good(self):
        self.start()
        self.expect("ok", "ok", "ok")
        self.addCleanup(self.cluster.plug, "n2", True)
        self.cluster.plug("n2", False)
        self.expect("ok", "silent", "ok")
        self.cluster.plug("n2", True)
        self.expect("ok", "ok", "ok")
        self.cluster.plug("n2", False)
        self.expect("ok", "lost", "ok")
        self.shell(f"kill {self.viewer}")
        wait_for(lambda: not self.pids("^srun|^jobtop") and not self.collector_on("n2"))
        self.cluster.plug("n2", True)
        self.assertIn("DerivedExitCode=0:0", self.shell(f"scontrol -d show job {self.job}"))

    def test_a_node_dead_at_the_start_returns(self):
        self.job = self.submit("-N3", "srun --mpi=pmix wave idle")
        self.addCleanup(self.cluster.plug, "n3", True)
        self.cluster.plug("n3", False)
        self.follow()
        self.expect("ok", "ok", "lost")
        self.cluster.plug("n3", True)
        self.expect("ok", "ok", "ok", seconds=70)
        self.finish()


class Faults(FollowingTest):
    def test_collectors_killed_and_stopped_beside_a_second_viewer(self):
        self.start()
        self.expect("ok", "ok", "ok")
        self.assertNotIn(
            "jobtop", json.dumps(self.report(self.job, 0.5)["nodes"][0]["processes"]).replace(str(self.home), "")
        )
        wait_for(lambda: len(self.collector_on("n1")) == 2)
        killed = self.collector_on("n1")[1]
        self.shell(f"kill -KILL {killed}", "n1")
        self.shell(f"kill -KILL {' '.join(self.collector_on('n2'))}", "n2")
        self.expect("ok", "lost", "ok")
        self.expect("ok", "ok", "ok")
        self.shell(f"kill -STOP {self.collector_on('n3')[1]}", "n3")
        self.expect("ok", "ok", "silent")
        self.finish()

    def test_the_viewer_stopped_and_srun_killed(self):
        self.start()
        self.expect("ok", "ok", "ok")
        self.shell(f"kill -STOP {self.viewer}")
        # All must have left, or those that return would be under a second srun.
        wait_for(lambda: not any(map(self.collector_on, self.cluster.nodes)))
        self.shell(f"kill -CONT {self.viewer}")
        wait_for(lambda: all(map(self.collector_on, self.cluster.nodes)))
        self.expect("ok", "ok", "ok")
        self.shell(f"kill -KILL {self.pids('^srun')[0]}")
        self.expect("lost", "lost", "lost")
        self.expect("ok", "ok", "ok")
        self.finish()


class Starved(ClusterTest):
    def test_a_slurmstepd_that_does_not_answer_leaves_ssh(self):
        job = self.submit("-n1", "srun --mpi=pmix wave idle")
        daemon = self.shell(f"pgrep -f '^slurmstepd: .{job}.0'", "n1")
        self.shell(f"kill -STOP {daemon}", "n1", root=True)
        try:
            self.assertIn("--launcher ssh", self.refusal(f"jobtop report {job}"))
            self.assertEqual(ranks(self.report(f"{job} --launcher ssh", 0.5)), [0])
        finally:
            self.shell(f"kill -CONT {daemon}", "n1", root=True)
        self.assert_unharmed(job)


class Controller(FollowingTest):
    def test_the_controller_down(self):
        self.start()
        self.expect("ok", "ok", "ok")
        controller = self.shell("pgrep -ox slurmctld", root=True)
        self.shell(f"kill -STOP {controller}", root=True)
        try:
            self.assertIn("controller does not answer", self.refusal(f"jobtop {self.job}"))
            self.expect("ok", "ok", "ok")
        finally:
            self.shell(f"kill -CONT {controller}", root=True)
        self.finish()

    def test_the_job_suspended_resumed_and_requeued(self):
        self.start("-N2 --requeue")
        self.expect("ok", "ok")
        self.shell(f"scontrol suspend {self.job}", root=True)
        wait_for(lambda: self.latest()["job"]["state"] == "SUSPENDED")
        self.assertEqual(self.latest()["findings"], [])
        self.shell(f"scontrol resume {self.job}", root=True)
        wait_for(lambda: self.latest()["job"]["state"] == "RUNNING")
        self.expect("ok", "ok")
        self.assertEqual(alarms(self.latest()), {})
        self.shell(f"scontrol requeue {self.job}", root=True)
        wait_for(lambda: self.latest()["job"]["state"] == "PENDING", 60)
        self.assertNotIn("ok", [node["status"] for node in self.latest()["nodes"]])


class Surroundings(FollowingTest):
    def test_bad_surroundings(self):
        self.job = self.submit("-N2", "srun --mpi=pmix wave idle")
        follow = f"jobtop report {self.job} --json --follow --duration 0.2 --interval 0.1"
        self.assertEqual(self.shell(f"{follow} | head -c1"), "{")
        self.assertEqual(self.shell(f"timeout 4 {follow} | sleep 5; echo ${{PIPESTATUS[0]}}"), "124")
        self.assertIn("No space left", self.refusal(f"{follow} >/dev/full"))
        self.assertIn(
            "can still be replayed",
            self.refusal(f"ulimit -f 2; jobtop record {self.job} --interval 0.1 -o full.jobtop"),
        )
        self.assertEqual(self.report("--replay full.jobtop")["job"]["id"], self.job)
        self.assertIn("ulimit -n", self.refusal(f"ulimit -n 12; jobtop {self.job}"))
        self.assertIn('"status":"ok"', self.shell(f"ulimit -n 64; jobtop report {self.job} --json --duration 0.5"))
        (self.home / "newer").write_text("#!/bin/sh\necho '@jobtop99:AAAA;'; cat >/dev/null\n")
        (self.home / "newer").chmod(0o755)
        self.assertIn("another version", self.refusal(f"jobtop {self.job} --collector newer"))
        (self.home / "prolog").write_text("#!/bin/sh\necho 'print Welcome to the node'\n")
        (self.home / "prolog").chmod(0o755)
        options = json.dumps([f"--{kind}={self.home}/prolog" for kind in ("prolog", "task-prolog")])
        (self.home / "prolog.toml").write_text(f"[launch]\nsrun_options = {options}\n")
        report = self.report(f"{self.job} --config prolog.toml", 0.5)
        self.assertEqual(([node["status"] for node in report["nodes"]], report["lost_frames"]), (["ok", "ok"], 0))
        self.assert_unharmed(self.job)

    def test_a_viewer_whose_clocks_are_days_off(self):
        self.job = self.submit("-N2", "srun --mpi=pmix wave idle")
        shifted = "unshare --time --monotonic 900000 --boottime 900000"
        as_user = "setpriv --reuid tester --regid tester --clear-groups"
        command = f"{shifted} {as_user} jobtop report {self.job} --json --duration 1"
        for node in json.loads(self.shell(command, root=True))["nodes"]:
            self.assertEqual(node["status"], "ok")
            self.assertLess(node["age_seconds"], 2)

    def test_thousands_of_short_lived_processes(self):
        job = self.submit("-n1", "echo started; while :; do (:); done")
        report = self.report(job, 3)
        self.assertEqual((alarms(report), report["lost_frames"]), ({}, 0))
        self.assertNotIn("stalled", json.dumps(report["findings"]))


if __name__ == "__main__":
    main()
