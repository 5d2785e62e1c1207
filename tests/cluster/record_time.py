"""Real programs that waste their time, and some that only seem to."""

import shutil
import time
import unittest

from harness import alarms, main, ranks
from test_time import CHURNING, FLUSHING, TimeTest, compiled, python


class Waste(TimeTest):
    def test_a_flush_after_every_line(self):
        self.start("-n1", compiled(FLUSHING))
        self.assertRegex(self.only("small-io")["summary"], "tiny writes to /.*/restart.dat")

    def test_python_through_mpi4py(self):
        source = (
            "from mpi4py import MPI\n"
            "def add_up(count): return sum(i * i for i in range(count))\n"
            "while True: add_up(10000 + 200000 * MPI.COMM_WORLD.rank); MPI.COMM_WORLD.Barrier()"
        )
        self.start("-N1 -n2", python(source, "mpirun"))
        time.sleep(1)
        self.assertEqual(self.only("imbalance")["ranks"], [1])
        self.assertIn("add_up", self.profile("--rank 1 --folded 2>&1"))

    def test_page_faults(self):
        self.start("-n1", compiled(CHURNING))
        self.assertIn("page faults", self.only("system-time")["summary"])

    def test_wrong_mpiexec(self):
        self.start("-N1 -n2", "mpiexec.mpich -launcher fork -n 2 env -u SLURM_JOBID -u SLURM_NODELIST wave")
        self.only("separate-copies")

    def test_srun_without_pmi(self):
        self.start("-N1 -n2", "srun --mpi=none -n 2 wave-mpich")
        self.only("separate-copies")

    def test_openmp_threads_at_a_barrier(self):
        source = (
            "void relax(int cells) { for (volatile int i = 0; i < cells; i++); }\n"
            "int main() { for (;;) {\n#pragma omp parallel for\n"
            "  for (int row = 0; row < 2; row++) relax(row ? 1000 : 3000000); } }"
        )
        self.start("-c2", "export OMP_NUM_THREADS=2 OMP_WAIT_POLICY=active\n" + compiled(source, "-fopenmp"))
        self.assertIn("OpenMP threads", self.only("imbalance")["summary"])

    def test_the_gil(self):
        source = "import threading\ndef spin():\n  while True: pass\nthreading.Thread(target=spin).start(); spin()"
        self.start("-c2", python(source))
        self.assertIn("GIL", self.only("idle-cores")["cause"])

    def test_singletons_with_inputs_of_their_own_or_another_way_to_meet_are_no_copies(self):
        for command in ("touch in.$SLURM_PROCID; exec wave-mpich <in.$SLURM_PROCID", "MASTER_ADDR=n1 exec wave-mpich"):
            self.start("-N1 -n2", f"srun --mpi=none bash -c '{command}'")
            self.assertEqual(alarms(report := self.report(self.job, 3)), {})
            self.assertEqual(ranks(report), [0, 1])

    @unittest.skipUnless(shutil.which("javac"), "Java is not installed")
    def test_a_jvm_that_only_collects_garbage(self):
        # Filling the heap until it overflows can take minutes, so it stops after a few full collections.
        (self.home / "Full.java").write_text(
            "class Full { static Object[] list, room = new Object[1 << 20]; public static void main(String[] none) {"
            " var full = java.lang.management.ManagementFactory.getGarbageCollectorMXBeans().stream()"
            ' .filter(bean -> bean.getName().contains("MarkSweep")).findAny().get();'
            " try { while (full.getCollectionCount() < 4) list = new Object[] {list, new int[9]}; } catch (Error e) {}"
            ' room = null; System.out.println("started"); while (true) list[1] = new int[50000]; } }'
        )
        options = "-Xms150m -Xmx150m -XX:+UseParallelGC -XX:-UseGCOverheadLimit"
        self.start("-c2 --mem=1000", f"javac Full.java && java {options} Full")
        self.assertIn("-Xmx300m", self.only("gc-thrash")["remedy"])


if __name__ == "__main__":
    main()
