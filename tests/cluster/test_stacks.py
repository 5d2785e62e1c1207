"""Stacks are whole, and the process does not notice. This machine alone, without root."""

import json
import shutil
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

from cluster import BUILD, wait_for
from harness import main

SHAPES = {level: BUILD / f"tests/stack-shapes-{level}" for level in ("O0", "O2")}
CUT_SHORT = ("epoll_wait", "sigtimedwait", "io_getevents", "recv-timeout", "recv-all", "write", "send")
NO_PERF = [SHAPES["O2"], "no-perf"]


class Stacks(unittest.TestCase):
    def start(self, *command):
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), b"ready\n")
        time.sleep(0.05)
        return process

    def jobtop(self, *words, before=()):
        command = [*before, BUILD / "jobtop", *map(str, words)]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)

    def stacks(self, process, *options, before=()):
        result = self.jobtop("stacks", "--json", "--unfold", "--pid", process.pid, *options, before=before)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def own_frames(self, process):
        """Those in the test program, and the gaps."""
        group = self.stacks(process)["groups"][0]
        self.assertEqual(group["whole"], "..." not in group["frames"])
        self.assertNotEqual(group["frames"][0], "...", group)
        return [
            name
            for name, place in zip(group["frames"], group["locations"])
            if name == "..." or (place or "").startswith("stack_shapes.cpp")
        ]

    def gdb(self, process, *options):
        whom = f"{subprocess.getoutput('hostname')}:{process.pid}"
        return self.jobtop("gdb", "--pid", process.pid, "--process", whom, *options, "--", "-batch", "-ex", "bt")

    def test_blocked_calls_stay_blocked(self):
        def check(program, call):
            process = self.start(program, call)
            self.assertEqual(self.own_frames(process), ["main", "sit_in_call"], (program, call))
            self.assertTrue(self.stacks(process, "--samples", 3, before=NO_PERF)["groups"][0]["stuck"])
            self.assertIsNone(process.poll(), (program, call))

        with ThreadPoolExecutor(6) as pool:
            for done in [pool.submit(check, program, call) for program in SHAPES.values() for call in CUT_SHORT]:
                done.result()

    def test_python_loses_no_line_to_a_slow_pipe(self):
        writer = self.start("/usr/bin/python3", "-uc", 'print("ready"); print("x\\n" * 500000)')
        self.assertTrue(self.stacks(writer, "--samples", 3)["groups"][0]["whole"])
        self.assertEqual(writer.stdout.read().count(b"x"), 500000)

    def test_awkward_stacks_blocked_and_running(self):
        for shape, expected in (
            ("alloca", ["main", "grow_frame", "stay"]),
            ("large", ["main", "hold_large_frame", "stay"]),
            ("signal", ["main", "handle_signal", "stay"]),
            ("orphan", ["outlive_main", "stay"]),
            ("generated", ["main", "call_generated_code", "...", "stay"]),
        ):
            for program in SHAPES.values():
                for motion in ("", "+spin"):
                    with self.subTest(shape=shape + motion, program=program.name):
                        process = self.start(program, shape + motion)
                        frames = self.own_frames(process)
                        process.kill()
                        self.assertEqual(frames, expected)

    def test_deep_recursions_keep_both_ends_and_stay_apart(self):
        for way in ("first", "second", "second+spin"):
            frames = self.own_frames(self.start(SHAPES["O0"], way))
            self.assertEqual(frames[:2] + frames[-1:], ["main", way.split("+")[0] + "_way", "stay"])
            self.assertEqual((frames.count("..."), len(frames) < 250), (1, True))

    def test_a_running_thread_is_stopped_only_without_perf_events_and_that_is_said(self):
        process = self.start(SHAPES["O2"], "plain+spin")
        for before, stopped in (([], 0), (NO_PERF, 1)):
            if not before and "perf events are forbidden" in self.jobtop("doctor").stdout:
                continue
            with ThreadPoolExecutor() as pool:
                looks = list(pool.map(lambda _: self.stacks(process, "--samples", 2, before=before), range(3)))
            self.assertEqual([stacks["groups"][0]["frames"][-1] for stacks in looks], ["stay"] * 3)
            # One that finds the thread stopped by another reads it without a stop of its own.
            self.assertEqual(max(stacks["stopped_threads"] for stacks in looks), stopped)
        self.assertIn("stopped 1 running thread", self.jobtop("stacks", "--pid", process.pid, before=NO_PERF).stdout)

    def test_a_program_that_was_rebuilt(self):
        program = Path(self.enterContext(tempfile.TemporaryDirectory()), "program")
        shutil.copy(SHAPES["O2"], program)
        process = self.start(program, "alloca")
        program.unlink()
        shutil.copy("/usr/bin/sleep", program)
        self.assertEqual(self.own_frames(process), ["main", "grow_frame", "stay"])
        if shutil.which("gdb"):
            self.assertRegex(self.gdb(process).stdout, "grow_frame .* at .*stack_shapes.cpp")

    def test_a_library_that_was_deleted(self):
        library = Path(self.enterContext(tempfile.TemporaryDirectory()), "libc.so.6")
        shutil.copy(subprocess.getoutput("cc -print-file-name=libc.so.6"), library)
        process = self.start("env", f"LD_PRELOAD={library}", SHAPES["O2"], "poll")
        library.unlink()
        self.assertEqual(self.own_frames(process), ["main", "sit_in_call"])

    def test_a_program_in_a_container_with_a_namesake_outside(self):
        enter = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
        if subprocess.run([*enter, "true"], capture_output=True).returncode != 0:
            self.skipTest("user namespaces are forbidden here")
        script = f"mount --bind {SHAPES['O2']} /usr/bin/sleep && exec /usr/bin/sleep alloca"
        outer = self.start(*enter, "sh", "-c", script)
        inner = SimpleNamespace(pid=int(wait_for(lambda: subprocess.getoutput(f"pgrep -P {outer.pid}"))))
        self.assertEqual(self.own_frames(inner), ["main", "grow_frame", "stay"])
        if shutil.which("gdb"):
            self.assertRegex(self.gdb(inner).stdout, "grow_frame .* at .*stack_shapes.cpp")

    @unittest.skipUnless(shutil.which("gdb"), "gdb is not installed")
    def test_gdb_says_first_what_a_stop_would_cut_short(self):
        for call in CUT_SHORT:
            process = self.start(SHAPES["O2"], call)
            result = self.gdb(process)
            self.assertEqual((result.returncode, process.poll()), (3, None), call)
            self.assertRegex(result.stderr, f"{call.split('-')[0]}.*--force")
        self.assertIn("sit_in_call", self.gdb(process, "--force").stdout)
        for shape, frame in (("read", "sit_in_call"), ("poll", "sit_in_call"), ("orphan", "outlive_main")):
            process = self.start(SHAPES["O2"], shape)
            self.assertIn(frame, self.gdb(process).stdout)
            self.assertIsNone(process.poll())

    def test_state_d(self):
        process = self.start(SHAPES["O2"], "vfork")
        self.assertIn("wait_in_state_d", str(self.stacks(process)))
        if shutil.which("gdb"):
            self.assertIn("state D", self.gdb(process).stderr)


if __name__ == "__main__":
    main(needs_root=False)
