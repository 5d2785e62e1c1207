"""Draws jobtop's screen, as it catches a real pile-up in the test cluster, into the PNG file that is named."""

import re
import sys
import time
import unittest
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

sys.path.insert(0, str(Path(__file__).parents[1] / "cluster"))
from harness import ClusterTest

COLUMNS, ROWS, CELL = 104, 19, (9, 18)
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
    def test_draw(self):
        job = self.submit(
            "-N1 -n2 -J wave --time=60 --mem=1000", "OMP_PROC_BIND=true mpirun --bind-to none wave keep=200"
        )
        terminal = self.terminal(f"jobtop {job}", size=(COLUMNS, ROWS))
        terminal.expect("CRITICAL")
        time.sleep(12)
        draw(terminal.tmux("capture-pane", "-p", "-e", "-N")).save(sys.argv[1], optimize=True)


unittest.main(argv=sys.argv[:1])
