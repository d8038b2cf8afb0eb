"""The HTML page of a run with a million slices: its size, and its times in Chromium."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import torch
x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
for step in range(170_000):
    x.add_(1)
    if step % 1000:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.neg_()
    torch.cuda.current_stream().wait_stream(side)
"""
PROBE = """<script>
const opened = performance.now(), frames = [];
for (let zoom = 0; zoom < 20; zoom++) {
  const start = performance.now();
  timeline.draw();
  timeline.canvas.getContext("2d").getImageData(0, 0, 1, 1);  // waits for the pixels
  frames.push(performance.now() - start);
  timeline.zoom(0.5);
}
document.title = `${timeline.slices.begin.length} slices: opens in ${opened.toFixed(0)} ms, ` +
  `slowest frame ${Math.max(...frames).toFixed(0)} ms`;
</script>"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        run = [sys.executable, "-m", "streamsan", "run", "--virtual", "--fail-on", "none"]
        subprocess.run([*run, "--html", page, "--", sys.executable, "-c", PROGRAM], check=True)
        with page.open("a") as file:
            file.write(PROBE)
        browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu"]
        browser += ["--disable-background-networking", "--window-size=1280,900", "--dump-dom"]
        dom = subprocess.run([*browser, page], capture_output=True, text=True, check=True).stdout
        print(f"{page.stat().st_size / 1e6:.0f} MB,", re.findall("<title>(.*?)</title>", dom)[0])


if __name__ == "__main__":
    main()
