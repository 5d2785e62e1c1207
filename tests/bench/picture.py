"""Draws jobtop's screen, as it catches real faults in the test cluster, into PNG files in the folder that is named."""

import re
import sys
import time
import unittest
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).parents[1] / "cluster"))
from cluster import TOOLS
from harness import ClusterTest
from record_training import TRAIN

COLUMNS, ROWS, CELL = 118, 27, (9, 18)
INK, PAPER = (220, 223, 228), (24, 26, 31)
FONTS = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", 15) for weight in ("", "-Bold")]


def colour(index):
    if index >= 232:
        return (8 + 10 * (index - 232),) * 3
    return tuple(level and 55 + 40 * level for level in ((index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6))


def draw(capture):
    image = Image.new("RGB", (COLUMNS * CELL[0], ROWS * CELL[1]), PAPER)
    pen, ink, paper, bold = ImageDraw.Draw(image), INK, PAPER, False
    for y, line in enumerate(capture.split("\n")):
        x = 0
        for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            for code in re.findall(r"[34]8;5;\d+|\d+", codes):
                if ";" in code:
                    chosen = colour(int(code.split(";")[2]))
                    ink, paper = (chosen, paper) if code[0] == "3" else (ink, chosen)
                else:
                    bold = code == "1" or bold and code not in ("0", "22")
                    ink, paper = INK if code in ("0", "39") else ink, PAPER if code in ("0", "49") else paper
            if character:
                pen.rectangle([x * CELL[0], y * CELL[1], (x + 1) * CELL[0] - 1, (y + 1) * CELL[1] - 1], paper)
                pen.text((x * CELL[0], y * CELL[1]), character, ink, FONTS[bold])
                x += 1
    return image


class Picture(ClusterTest):
    def save(self, job, severity, name):
        terminal = self.terminal(f"jobtop {job}", size=(COLUMNS, ROWS))
        terminal.expect(severity, 120)
        time.sleep(12)
        draw(terminal.tmux("capture-pane", "-p", "-e", "-N")).save(Path(sys.argv[1], name), optimize=True)

    def test_pileup(self):
        launch = "OMP_PROC_BIND=true mpirun --bind-to none wave keep=200"
        self.save(self.submit("-N1 -n2 -J wave --time=60 --mem=1000", launch), "CRITICAL", "pileup.png")

    def test_training(self):
        (self.home / "train.py").write_text(
            TRAIN.replace("10**9", "9000") + '    if not fault: print(f"step {step} of 9000", flush=True)\n'
        )
        (self.home / "env").symlink_to(TOOLS / "pytorch")
        launch = "env/bin/python env/bin/torchrun --standalone --nproc_per_node=2 train.py slow"
        self.save(self.submit("-n1 -c2 -J train --time=60 --mem=1900", launch), "WARNING", "training.png")


unittest.main(argv=sys.argv[:1])
