"""Real programs that wait while they keep CPUs busy."""

import time

from harness import IdleCpusTest, alarms, main, needs_cgroups
from test_waiting import TWO_STEPS, WaitingTest


class CrowdedNode(IdleCpusTest):
    nodes = 1

    def test_a_plain_report_names_a_deadlock_among_48_ranks(self):
        job = self.submit("-n48 -O --mem=2000", "OMPI_MCA_mpi_yield_when_idle=1 srun -O --mpi=pmix wave deadlock=2")
        time.sleep(3)
        finding = alarms(self.report(job, None))["stalled"]
        # With 24 ranks to a CPU, one may not get a turn while a profile lasts.
        others = r"4[1-6] others" if "is not known yet" in finding["evidence"] else "the other 47"
        self.assertRegex(finding["summary"], f"^rank 2 is in MPI_Recv .* {others} are in MPI_")


class Busy(WaitingTest, IdleCpusTest):
    def test_a_deadlock_in_mpi_and_a_slow_collective(self):
        for launch in ("srun --mpi=pmix wave", "srun --mpi=pmi2 wave-mpich"):
            self.cancel_jobs()
            self.job = self.submit("-N1 -n2", f"{launch} deadlock=1")
            time.sleep(1)
            self.assertRegex(
                self.shell(f"jobtop report {self.job}"),
                r"rank 1 is in MPI_Recv at wave.cpp:\d+; rank 0 is in MPI_Allreduce at",
            )
        self.assertEqual(list(alarms(self.look(5))), ["stalled"])
        self.assert_unharmed(self.job)
        source = "from mpi4py import MPI\ndata = bytearray(50 << 20)\nwhile True: MPI.COMM_WORLD.Bcast(data)"
        self.python(source, "-N1 -n2", "mpirun")
        self.assertEqual(alarms(self.look(6)), {})

    def test_workers_that_queue_on_a_lock(self):
        self.python(
            "os.fork()\nwhile True:\n  with open('cache.lock', 'w') as held: fcntl.lockf(held, fcntl.LOCK_EX); sum(range(10**7))\n  time.sleep(0.01)",
            "-c2",
        )
        self.assertRegex(self.only("idle-cores")["cause"], "queue for a lock on /.*/cache.lock")

    def test_a_consumer_starved_by_one_producer(self):
        # The consumer must want between a tenth and a third of a CPU. So it works by the clock, on a CPU of its own.
        self.python(
            "import random; take, give = os.pipe(); child = os.fork()\n"
            "os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[child > 0]])\n"
            "while True:\n  os.read(take, 1) if child else os.write(give, b'x')\n"
            "  end = time.monotonic() + (0.02 if child else random.uniform(0.06, 0.18))\n  while time.monotonic() < end: sum(range(1000))",
            "-c2",
        )
        # The cause rests on samples, of which a few in a row can miss; the corpus keeps a run in which they did not.
        self.only("idle-cores", 4)

    @needs_cgroups
    def test_a_step_that_waits_for_memory(self):
        self.job = self.submit("-N1 -n2 --mem=1000", TWO_STEPS.format("srun --exact"))
        self.only("idle-cores", 4)


if __name__ == "__main__":
    main()
