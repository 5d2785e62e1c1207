"""pip installs the wheel into a fresh environment. The programs in it are this build's, and not the portable ones."""

import platform
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from cluster import BUILD
from harness import main


class Wheel(unittest.TestCase):
    def test_install_watch_and_uninstall(self):
        def run(*command):
            return subprocess.check_output(command, cwd=folder, text=True)

        with tempfile.TemporaryDirectory() as folder:
            name = f"jobtop-1.0-{platform.machine()}"
            run("cmake", "--install", BUILD, "--prefix", f"{folder}/{name}")
            run("tar", "czf", f"{name}.tar.gz", name)
            run(sys.executable, Path(__file__).resolve().parents[2] / "packaging/make_wheel.py", f"{name}.tar.gz", ".")
            run(sys.executable, "-m", "venv", "fresh")
            run("fresh/bin/pip", "install", "--no-index", *Path(folder).glob("*.whl"))
            self.assertIn("sleep", run("sh", "-c", "sleep 4 & fresh/bin/jobtop report --duration 1 --pid $!"))
            self.assertTrue(Path(folder, "fresh/lib/jobtop/libjobtop-allow.so").exists())
            run("fresh/bin/pip", "uninstall", "--yes", "jobtop")
            self.assertEqual(list(Path(folder, "fresh/bin").glob("jobtop*")), [])


if __name__ == "__main__":
    main(needs_root=False)
