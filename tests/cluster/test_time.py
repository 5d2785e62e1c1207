"""Where the time goes: figures against a program's own clock, profiles, and the findings that rest on them."""

import json
import re
import shutil
import time
import unittest

from harness import IdleCpusTest, alarms, main, needs_cgroups, processes, ranks

# A finding is a warning after two seconds, not a minute.
SHORT_LIMITS = "[findings]\nwaste_seconds = 2\nidle_seconds = 2\n"
NO_PERF = "stack-shapes no-perf"


def compiled(source, options=""):
    return f"cc -g -O1 -w {options} -xc -o program - <<'END'\n{source}\nEND\necho started; ./program"


def python(source, launcher=""):
    return f"cat >program.py <<'END'\n{source}\nEND\necho started; {launcher} /usr/bin/python3 program.py"


class TimeTest(IdleCpusTest):
    def setUp(self):
        (self.home / "short.toml").write_text(SHORT_LIMITS)

    def start(self, options, script):
        self.cancel_jobs()
        self.job = self.submit(options, script)
        # Younger processes are not sampled.
        time.sleep(1.2)

    def only(self, kind, before=""):
        report = self.report(f"{self.job} --config short.toml", 4, before)
        self.assertEqual(list(alarms(report)), [kind], report["findings"])
        return alarms(report)[kind]

    def profile(self, options="", seconds=2):
        return self.shell(f"jobtop profile {self.job} --duration {seconds} {options}")


class Profiles(TimeTest):
    def own_clock(self):
        return [float(number) for number in re.findall(r"([\d.]+) of ([\d.]+) s in MPI", self.log(self.job))[-1]]

    def test_mpi_percent_agrees_with_mpi_wtime(self):
        for launch, spare in (("srun --mpi=pmix wave", 30), ("srun --mpi=pmi2 wave-static", 70)):
            self.start("-N1 -n2", f"{launch} spare={spare}")
            before = self.own_clock()
            profile = json.loads(self.profile("--json", 5))
            report = self.report(self.job, 4)
            in_mpi, elapsed = (after - earlier for after, earlier in zip(self.own_clock(), before))
            for listed in (profile["ranks"], processes(report)):
                measured = next(rank["mpi_percent"] for rank in listed if rank["rank"] == 0)
                self.assertAlmostEqual(measured, 100 * in_mpi / elapsed, delta=12, msg=launch)
            self.assert_unharmed(self.job)

    def test_an_uneven_job_in_every_form(self):
        self.start("-N1 -n2", "srun --mpi=pmi2 wave-mpich spare=80")
        finding = self.only("imbalance")
        self.assertEqual(finding["ranks"], [1])
        self.assertIn("advance_field", finding["evidence"])
        self.assertIn("more work", finding["cause"])
        self.assertRegex(self.profile("--html page.html"), r"Slow rank 1 (?s:.*)advance_field\S* +wave.cpp:\d+")
        self.assertIn("MPI_Allreduce", (self.home / "page.html").read_text())
        self.assertRegex(self.profile("--rank 0 --folded", 1), r"(?m)^main;share_energy;MPI_Allreduce \d+$")
        self.assertIn("it has ranks 0-1", self.refusal(f"jobtop profile {self.job} --rank 7"))
        terminal = self.terminal(f"jobtop {self.job} --interval 1")
        terminal.expect(r"rank 1 holds up")
        terminal.press("7", expect=r"Work by rank(?s:.*)!1(?s:.*)Slow rank 1 against")
        terminal.press("q", expect="exit status 0")
        self.assert_unharmed(self.job)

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

    def test_stacks_and_profiles_follow_the_thread_that_works(self):
        source = (
            "#include <pthread.h>\nvoid *crunch(void *none) { for (volatile long i = 0;; i++); }\n"
            "int main() { pthread_t worker; pthread_create(&worker, 0, crunch, 0); pause(); }"
        )
        self.start("-n1", compiled(source, "-pthread"))
        self.assertIn("crunch", self.shell(f"jobtop stacks {self.job}").splitlines()[0])
        self.assertEqual(json.loads(self.profile("--json", 1))["functions"][0]["name"], "crunch")

    @needs_cgroups
    def test_a_profile_is_declined_without_memory_to_spare(self):
        self.start("-n1 --mem=200", "srun --mpi=pmi2 wave-mpich")
        used = self.report(self.job, 0.5)["nodes"][0]["memory"]["used_bytes"] // 2**20
        self.start("-n1 --mem=200", f"srun --mpi=pmi2 wave-mpich keep={200 - used - 35}")
        self.assertIn("spare", self.refusal(f"jobtop profile {self.job} --duration 1"))
        self.assert_unharmed(self.job)


class Waste(TimeTest):
    FLUSHING = """#include <stdio.h>
int main() { for (FILE *out = fopen("restart.dat", "w");; rewind(out))
  for (int i = 0; i < 99999; i++) fputs("0.5\\n", out), fflush(out); }"""

    def test_a_flush_after_every_line(self):
        self.start("-n1", compiled(self.FLUSHING))
        self.assertRegex(self.only("small-io")["summary"], "tiny writes to /.*/restart.dat")

    def test_without_perf_events_counters_still_tell(self):
        self.start("-n1", compiled(self.FLUSHING))
        local = f"{NO_PERF} jobtop report --local --json --duration 4 --config short.toml"
        self.assertIn("restart.dat", alarms(json.loads(self.shell(local, "n1")))["small-io"]["summary"])
        self.start("-N1 -n2", "srun --mpi=pmix wave spare=80")
        report = json.loads(self.shell(local, "n1"))
        self.assertEqual([rank["mpi_percent"] for rank in processes(report) if rank["name"] == "wave"], [None, None])
        self.assertEqual(alarms(report), {})
        self.assertRegex(self.shell(f"{NO_PERF} jobtop doctor || true", "n1"), "perf_event_paranoid")

    def test_page_faults_and_their_remedy(self):
        source = (
            "#include <stdlib.h>\n"
            "int main() { for (;;) { volatile char *grid = malloc(40 << 20);\n"
            "  for (int i = 0; i < 40 << 20; i += 512) grid[i] = 1; free((void *)grid); } }"
        )
        self.start("-n1", compiled(source))
        finding = self.only("system-time")
        self.assertIn("page faults", finding["summary"])
        self.start("-n1", re.search("export .*", finding["remedy"])[0] + "\n" + compiled(source))
        self.assertEqual(self.report(self.job)["findings"], [])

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

    def test_separate_copies_and_their_remedy(self):
        for launch, pasted in (
            ("mpiexec.mpich -launcher fork", r"/\S+openmpi"),
            ("srun --mpi=none", r"srun --mpi=\w+"),
        ):
            program = "wave-mpich" if launch.startswith("srun") else "env -u SLURM_JOBID -u SLURM_NODELIST wave"
            self.start("-N1 -n2", f"{launch} -n 2 {program}")
            launch = re.search(pasted, self.only("separate-copies")["remedy"])[0]
            self.start("-N1 -n2", f"{launch} -n 2 {program.split()[-1]}")
            self.assertEqual(alarms(self.report(self.job)), {})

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
