"""Real PyTorch on two ranks, over gloo."""

import json
import time
import unittest

from cluster import TOOLS
from harness import IdleCpusTest, alarms, main

TRAIN = """import queue, sys, time, torch, torch.distributed as dist
def augment():
    sum(i * i for i in range(2_000_000))
def wait_for_metrics():
    queue.Queue().get()
dist.init_process_group("gloo")
fault = sys.argv[1] if dist.get_rank() == 1 else None
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.Linear(512, 10)))
for step in range(10**9):
    if fault == "slow": augment()
    model(torch.randn(512, 256)).sum().backward()
    if step == 3: print("started", flush=True)
    if fault == "stuck" and step == 3: wait_for_metrics()
    if fault == "recv" and step == 3: dist.recv(torch.zeros(1), src=0)
"""
TORCHRUN = f"{TOOLS}/pytorch/bin/torchrun --standalone --nproc_per_node=2 train.py"
SRUN = f"""srun bash -c 'RANK=$SLURM_PROCID WORLD_SIZE=2 MASTER_ADDR=n1 MASTER_PORT=29511 exec {TOOLS}/pytorch/bin/python train.py $0'"""


@unittest.skipUnless((TOOLS / "pytorch/bin/torchrun").exists(), "needs PyTorch, which ./dev fetches with micromamba")
class Training(IdleCpusTest):
    nodes = 2

    def plain_report(self, options, launch):
        (self.home / "train.py").write_text(TRAIN)
        (self.home / "soon.toml").write_text("[findings]\nwaste_seconds = 10\n")
        job = self.submit(options + " --mem=1500", launch, ready=None)
        self.await_log(job, "started", 90)
        time.sleep(5)
        report = self.report(f"{job} --config soon.toml", None)
        self.assert_unharmed(job)
        return report

    def test_a_straggler_is_named_with_its_line(self):
        found = alarms(self.plain_report("-n1 -c2", f"{TORCHRUN} slow"))
        self.assertEqual({kind: finding["ranks"] for kind, finding in found.items()}, {"imbalance": [1]})
        self.assertIn("in augment at train.py:3", found["imbalance"]["summary"])

    def test_a_rank_that_waits_for_something_else_is_the_odd_one(self):
        found = alarms(self.plain_report("-n1 -c2", f"{TORCHRUN} stuck"))
        self.assertEqual({kind: finding["ranks"] for kind, finding in found.items()}, {"odd-rank": [1]})
        self.assertIn("wait_for_metrics", json.dumps(found))

    def test_ranks_on_two_nodes_wait_for_each_other_under_plain_srun(self):
        found = alarms(self.plain_report("-N2 -n2", f"{SRUN} recv"))
        self.assertEqual(list(found), ["stalled"])
        self.assertIn("rank 1 is at train.py:14, inside recv", found["stalled"]["summary"])

    def test_a_healthy_job_raises_no_alarm(self):
        report = self.plain_report("-n1 -c2", f"{TORCHRUN} none")
        self.assertEqual(alarms(report), {})
        self.assertIn("train.py", report["doing"][0]["location"])


if __name__ == "__main__":
    main()
