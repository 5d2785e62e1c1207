"""The table of many jobs, on the screen and in reports."""

import csv
import json

from cluster import wait_for
from harness import ClusterTest, alarms, main, needs_cgroups, needs_small_collector


class Table(ClusterTest):
    def test_opening_jobs_and_coming_back(self):
        first = self.submit("-J first", "echo started; srun sleep 100")
        self.submit("-J second", "echo started; sleep 100")
        held = self.submit("-J third --hold", "srun sleep 100", ready=None)
        self.submit("-J fourth --begin=2099-01-02T03:04", "true", ready=None)
        terminal = self.terminal("jobtop", size=(160, 30))
        terminal.expect(r"4 jobs: 2 running, 2 pending\s(?s:.*)first +RUNNING +\d+ min +0.0/1 +\S+/400M")
        terminal.expect(r"held by its owner(?s:.*)expected to start 2099-01-02 03:04")
        terminal.press("Enter", expect=rf"job {first} \(first\)(?s:.*)sleep 100")
        terminal.press("2", "Escape", expect=r"\[1 Job\]")
        terminal.press("Escape", expect="4 jobs")
        terminal.press("End", "Up", "Enter", expect=r"pending \(JobHeldUser\)")
        self.shell(f"scontrol release {held}")
        terminal.expect("1 rank", 45)
        terminal.press("q", expect="exit status 0")
        terminal = self.terminal("jobtop stacks")
        terminal.expect("Choose this job")
        terminal.press("Enter", expect=r"rank 0 is in(?s:.*)exit status 0")
        self.assert_unharmed(first)

    def test_each_form_of_the_report(self):
        good = self.submit("", "echo started; sleep 100")
        failed = self.submit("-J '=<b>'", "echo started; exit 4")
        wait_for(lambda: self.shell("squeue -h -o %i") == good)
        self.assertRegex(self.shell("jobtop report --me --check --duration 0.5"), "^1 job: 1 running\n")
        result = self.cluster.run(f"jobtop report {good} 9999 {failed} --csv --check --duration 0.5 --html all.html")
        self.assertEqual((result.returncode, result.stderr.count("9999")), (1, 1))
        rows = list(csv.DictReader(result.stdout.splitlines()))
        self.assertEqual(
            [(row["job"], row["name"]) for row in rows], [(failed, "'=<b>"), ("9999", ""), (good, "job.sh")]
        )
        self.assertIn("=&lt;b&gt;", (self.home / "all.html").read_text())
        self.assertEqual(self.cluster.run(f"jobtop report {good} 9999 --check --duration 0.5").returncode, 3)
        self.assertIn("no such job", self.refusal("jobtop report 9998 9999"))


@needs_cgroups
class Array(ClusterTest):
    nodes = 10

    @needs_small_collector
    def test_three_faults_among_more_tasks_than_are_attached(self):
        (self.home / "few.toml").write_text("[jobs]\nattached = 6\n")
        job = self.submit(
            "-a 1-10 --mem=400",
            """echo started
            case $SLURM_ARRAY_TASK_ID in
              2|7) python3 -c $'import time\\nheld = [b"x" * (200 << 20)]\\nwhile 1: held.append(b"x" * (1 << 19)); time.sleep(0.25)';;
              5) python3 -c $'import time\\nheld = b"x" * (360 << 20)\\ntime.sleep(300)';;
              9) exit 3;;
              *) sleep 300;;
            esac""",
            ready="(started\n){10}",
        )
        wait_for(lambda: len(self.shell("squeue -h").splitlines()) == 9)
        result = self.cluster.run(f"jobtop report {job} --json --check --config few.toml")
        reports = {each["job"]["id"].split("_")[1]: each for each in map(json.loads, result.stdout.splitlines())}
        self.assertEqual(
            {task: list(alarms(each)) for task, each in reports.items() if alarms(each)},
            {"2": ["memory-growth"], "5": ["memory-pressure"], "7": ["memory-growth"], "9": ["exit-code"]},
        )
        self.assertEqual((result.returncode, len(reports), reports["9"]["account"]["cause"]), (1, 10, "exit-code"))
        self.assertLess(reports["10"]["sizing"]["peak_bytes"], 50 * 2**20)
        for task in (2, 10):
            self.assert_unharmed(f"{job}_{task}")


if __name__ == "__main__":
    main()
