"""Real programs with a known right verdict, and remedies that are followed to the letter."""

import re
import time

from harness import CPUS, ClusterTest, IdleCpusTest, alarms, main, needs_cgroups

NUMPY = "import numpy; a = numpy.ones((600, 600)); print('started', flush=True)\nwhile True: a @ a"
POOL = """import multiprocessing, os
def spin(_): return sum(i * i for i in range(10**6))
{setup}
with multiprocessing.Pool({workers}) as pool:
    print('started', flush=True)
    while True: pool.map(spin, range(400), 20)
"""
# A finding is a warning after three seconds, not a minute.
SHORT_LIMITS = "[findings]\nidle_seconds = 3\nstall_seconds = 3\nodd_rank_seconds = 3\ngrowth_seconds = 4\n"


def python(source):
    return f"cat >program.py <<'END'\n{source}\nEND\n"


class VerdictTest(IdleCpusTest):
    def verdict(self, options, script, seconds=3):
        (self.home / "short.toml").write_text(SHORT_LIMITS)
        job = self.submit(options, script)
        time.sleep(0.5)
        found = alarms(self.report(f"{job} --config short.toml", seconds))
        self.cancel_jobs()
        return found

    def only(self, kind, options, script, seconds=3):
        found = self.verdict(options, script, seconds)
        self.assertEqual(list(found), [kind], (script, found))
        return found[kind]

    def assert_healthy(self, options, script, seconds=5):
        self.assertEqual(self.verdict(options, script, seconds), {})


class Faulty(VerdictTest):
    def test_numpy_workers_times_blas_threads(self):
        script = python(NUMPY) + "unset OMP_NUM_THREADS; {}\n/usr/bin/python3 program.py & /usr/bin/python3 program.py"
        remedy = self.only("oversubscribed", "-c2", script.format("true"))["remedy"]
        self.assert_healthy("-c2", script.format(re.search(r"export( \w+=\d+)+", remedy)[0]), 3)

    def test_pool_inherits_a_pinned_parent(self):
        pinned = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
        finding = self.only(
            "core-pileup", "-c2", python(POOL.format(setup=pinned, workers=2)) + "/usr/bin/python3 program.py"
        )
        self.assertIn("inherit the mask of python3", finding["cause"])
        widened = pinned + "; " + re.search(r"os\.sched_setaffinity\(.*\)", finding["remedy"])[0]
        self.assert_healthy("-c2", python(POOL.format(setup=widened, workers=2)) + "/usr/bin/python3 program.py", 3)

    def test_pool_smaller_than_the_allocation(self):
        finding = self.only(
            "idle-cores", "-c2", python(POOL.format(setup="", workers=1)) + "/usr/bin/python3 program.py", 4
        )
        self.assertIn("Start 2 workers", finding["remedy"])

    def test_xz_with_too_many_threads(self):
        self.only("oversubscribed", "-c2", "echo started; xz -T8 -1 </dev/urandom >/dev/null")

    def test_octave_processes_on_one_cpu(self):
        octave = "taskset -c 0 octave-cli --eval 'disp(\"started\"); fflush(stdout); while 1, sum(rand(1, 1e5)); end'"
        self.assertIn("taskset", self.only("core-pileup", "-c2", f"{octave} & {octave}")["cause"])

    def test_mpi4py_rank_stuck_on_a_lock(self):
        source = (
            "from mpi4py import MPI; import threading\n"
            "if MPI.COMM_WORLD.rank: print('started', flush=True); threading.Event().wait()\n"
            "MPI.COMM_WORLD.Barrier()"
        )
        self.assertEqual(
            self.only("odd-rank", "-N1 -n2", python(source) + "mpirun /usr/bin/python3 program.py", 4)["ranks"], [1]
        )

    @needs_cgroups
    def test_files_piling_up_in_shared_memory(self):
        script = (
            "trap 'rm /dev/shm/out*; exit' TERM; head -c 250M /dev/zero >/dev/shm/out; echo started\n"
            "for i in $(seq 999); do head -c 4M /dev/zero >/dev/shm/out$i; sleep 0.2; done"
        )
        self.assertIn("/dev/shm", self.only("memory-growth", "-n1 --mem=500", script, 5)["cause"])

    @needs_cgroups
    def test_an_oom_kill_in_a_step_that_has_ended(self):
        script = "srun /usr/bin/python3 -c 'b\"x\" * 2**30'; echo started; srun sha256sum /dev/zero"
        self.only("oom-kill", "-n1 --mem=200", script, 1)

    def test_another_job_on_the_same_cpus(self):
        # The nodes of this cluster share the machine's CPUs.
        self.submit(f"-w n2 -c{CPUS}", f"echo started; seq {CPUS} | xargs -P0 -I{{}} sha256sum /dev/zero")
        self.only("cpu-contention", "-w n1 -n2", "srun --mpi=pmix wave")

    def test_a_process_that_stays_in_state_d(self):
        # vfork's parent waits in D until its child goes on.
        source = "int vfork(), pause(); int main() { return vfork() || pause(); }"
        finding = self.only("io-stall", "-n1", f"cc -xc -o stuck - <<<'{source}'; echo started; ./stuck", 4)
        self.assertIn("stuck", finding["summary"])


class Healthy(VerdictTest):
    def test_healthy_make(self):
        (self.home / "Makefile").write_text(
            "all: $(shell seq 9999)\n%:\n\t@echo 'int f(){return $@;}' | cc -O2 -xc -c - -o /dev/null\n"
        )
        self.assert_healthy("-c2", "echo started; make -j2")

    def test_healthy_xz(self):
        self.assert_healthy("-c2", "echo started; xz -T2 -1 </dev/urandom >/dev/null")

    def test_healthy_numpy_on_openblas(self):
        self.assert_healthy("-c2", python(NUMPY) + "OMP_NUM_THREADS=2 /usr/bin/python3 program.py")

    def test_healthy_octave_whose_memory_rises_and_falls(self):
        loop = 'disp("started"); fflush(stdout); while 1, c = {}; for i = 1:25, c{i} = sort(rand(1, 1e6)); end; end'
        self.assert_healthy("-n1 --mem=1000", f"octave-cli --eval '{loop}'", 9)

    def test_healthy_rank_0_prepares_while_the_other_waits(self):
        source = (
            "from mpi4py import MPI; import time\n"
            "waiting = MPI.COMM_WORLD.rank and MPI.COMM_WORLD.irecv(); print('started', flush=True)\n"
            "while not (waiting and waiting.test()[0]): waiting and time.sleep(0.05)"
        )
        self.assert_healthy("-N1 -n2", python(source) + "mpirun /usr/bin/python3 program.py")


class Remedies(VerdictTest):
    def test_printed_remedies_remove_the_finding(self):
        # How the job is started, and how the remedy's own words start it again.
        for kind, options, faulty, pasted, mended in (
            (
                "thread-pileup",
                "-N1 -n2",
                "OMP_NUM_THREADS=2 mpirun -np 1 wave",
                r"mpirun --map-by \S+ --bind-to core",
                "OMP_NUM_THREADS=2 {} -np 1 wave",
            ),
            (
                "core-pileup",
                "-N1 -n2",
                "mpirun -np 1 wave & sleep 1; mpirun -np 1 wave",
                "mpirun --bind-to none",
                "{0} -np 1 wave & sleep 1; {0} -np 1 wave",
            ),
            (
                "core-pileup",
                "-N1 -n2",
                "export OMP_PROC_BIND=true; mpirun --bind-to none wave",
                "unset [A-Z_ ]+",
                "export OMP_PROC_BIND=true; {}; mpirun --bind-to none wave",
            ),
            (
                "core-pileup",
                "-N1 -n2",
                "srun --mpi=pmix taskset -c 0 wave",
                r"srun --cpus-per-task=\d+ \S+",
                "{} --mpi=pmix wave",
            ),
            (
                "core-pileup",
                "-N1 -n2",
                "srun --cpu-bind=map_cpu:0,0 --mpi=pmix sh -c 'wave; :'",
                r"(?<=Remove --cpu-bind=map_cpu:0,0. Use )srun --cpus-per-task=\d+ \S+",
                "{} --mpi=pmix wave",
            ),
            (
                "thread-pileup",
                "-n1 -c2",
                "OMP_NUM_THREADS=2 srun -c1 --cpu-bind=cores --mpi=pmix wave",
                r"srun --cpus-per-task=\d+( --\S+)?",
                "OMP_NUM_THREADS=2 {} --mpi=pmix wave",
            ),
        ):
            remedy = self.only(kind, options, faulty)["remedy"]
            self.assertEqual(self.verdict(options, mended.format(re.search(pasted, remedy)[0]), 2.4), {}, faulty)

    def test_rebind_and_undo(self):
        job = self.submit("-N1 -n2", "mpirun --bind-to none taskset -c 0 wave")
        masks = lambda: sorted(
            p["affinity"] for p in self.report(job, 0.5)["nodes"][0]["processes"] if p["rank"] is not None
        )
        self.assertIn("Nothing has been changed", self.shell(f"jobtop rebind {job}"))
        self.assertEqual(masks(), ["0", "0"])
        self.assertRegex(
            self.shell(f"jobtop rebind {job} --yes"),
            r"Rebound 2 processes\. They waited [45]\d% of the time before, and wait 1?\d% now",
        )
        self.assertEqual(len(set(masks())), 2)
        self.assertIn("No placement would help", self.shell(f"jobtop rebind {job} --yes"))
        self.shell(f"jobtop rebind {job} --undo")
        self.assertEqual(masks(), ["0", "0"])
        self.assertIn("nothing to undo", self.refusal(f"jobtop rebind {job} --undo"))
        self.assert_unharmed(job)

    def test_rebind_tells_of_a_runtime_that_pins_itself_again(self):
        source = "import os\nprint('started', flush=True)\nwhile True: os.sched_setaffinity(0, [0]); sum(range(10**5))"
        job = self.submit("-c2", python(source) + "/usr/bin/python3 program.py & /usr/bin/python3 program.py")
        self.assertIn("has pinned itself again", self.shell(f"jobtop rebind {job} --yes"))


@needs_cgroups
class Deaths(ClusterTest):
    nodes = 2

    def test_the_rank_that_leaks_is_blamed_and_none_on_another_node(self):
        (self.home / "leak.py").write_text(
            "import os, time\nprint('started', flush=True)\nheld = []\nwhile True:\n    time.sleep(0.04)\n"
            "    if os.environ['SLURM_PROCID'] == '3': held.append(b'x' * 2**20)\n"
        )
        job = self.submit("-N2 -n4 -O --mem=300", "srun -O --kill-on-bad-exit=1 python3 leak.py")
        account = self.report(job, 100)["account"]
        self.assertEqual((account["cause"], account["rank"], account["node"]), ("out-of-memory", 3, "n2"), account)


if __name__ == "__main__":
    main()
