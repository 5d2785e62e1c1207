"""What jobtop writes holds no secret of the job's, and takes the place of nothing else."""

import os
import stat

from cluster import wait_for
from harness import ClusterTest, main

SCRIPT = """export HF_TOKEN=madeup1script
echo "fetching postgres://ada:madeup2log@db/runs with Bearer madeup3log"
python3 -uc '
import sys, time
print("started with password=madeup4log"); time.sleep(8); raise ValueError("refused api_key=madeup5error")
' --api-key madeup6option --input /data/reads.fq
"""


class Secrets(ClusterTest):
    nodes = 1
    accounting = True

    def test_no_file_holds_a_token(self):
        job = self.submit("--export=ALL,RUN_LABEL=madeup7export", SCRIPT)
        notify = "--notify 'env >>out.notify; cat >>out.notify'"
        self.shell(
            f"jobtop record {job} -o out.jobtop --log out.log {notify} & "
            f"jobtop report {job} --duration 1 --json --html out.html --log out.log >out.json; "
            f"jobtop report {job} --duration 1 --csv >out.csv; wait"
        )
        self.shell(f"jobtop report {job} --html out.ended.html --log out.log >out.txt")
        self.shell("jobtop report --replay out.jobtop --json >out.replay")
        texts = {path.name: path.read_bytes() for path in self.home.glob("out.*")}
        self.assertEqual(len(texts), 9)
        self.assertEqual([name for name, text in texts.items() if b"madeup" in text], [])
        self.assertIn(b"--api-key *** --input /data/reads.fq", texts["out.json"])
        self.assertIn(b"refused api_key=***", texts["out.txt"])
        for name in ("out.jobtop", "out.log"):
            self.assertEqual(stat.S_IMODE((self.home / name).stat().st_mode), 0o600)


class OwnFiles(ClusterTest):
    nodes = 1

    def test_a_page_replaces_only_a_page_and_keeps_its_mode(self):
        job = self.submit("", "echo started; sleep 100")
        self.shell(
            "mkfifo fifo; echo kept >target; ln -s target link; ln -s absent dangling; cp target closed; chmod 0 closed"
        )
        for name in ("fifo", "link", "dangling", "closed", "/dev/null", "fifo --force"):
            self.assertIn("exists", self.refusal(f"jobtop report {job} --html {name}", 2))
        self.shell(f"touch page; chmod 640 page; jobtop report {job} --duration 0.3 --html page")
        self.assertEqual(stat.S_IMODE(os.stat(self.home / "page").st_mode), 0o640)

    def test_a_script_that_records_itself_may_wait_for_all(self):
        job = self.submit("", "jobtop record -o own.jobtop & sleep 4 & echo started; wait; echo finished")
        self.await_log(job, "finished")
        wait_for(lambda: not self.shell("squeue -h") and not self.pids("jobtop", "n1"))
        self.assertEqual(self.report("--replay own.jobtop")["job"]["id"], job)

    def test_an_array_is_not_recorded_as_one_of_its_tasks(self):
        job = self.submit("-a 1-2%1", "echo started; sleep 100")
        self.assertIn(f"such as {job}_1", self.refusal(f"jobtop record {job} -o array.jobtop"))


if __name__ == "__main__":
    main()
