"""Times the studio in Chromium: from a slider's move until nine new pictures are decoded and a frame is drawn.

    python benchmarks/studio.py MODEL PICTURE

It moves each slider of the Create view in turn, first with nothing else running and then while PICTURE is inverted.
"""

import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import Page, sync_playwright

MOVES = """async (offset) => {
  const grid = document.getElementById("grid");
  const sliders = [...document.querySelectorAll("#controls [type=range]")], times = [];
  for (let i = 0; i < 60; i++) {
    const slider = sliders[i % sliders.length], start = performance.now();
    slider.value = offset + i / 100;
    slider.dispatchEvent(new Event("input"));
    const watch = (done) => new MutationObserver(() => grid.ariaBusy === "false" && done());
    await new Promise((done) => watch(done).observe(grid, { attributes: true }));
    await Promise.all([...grid.querySelectorAll("img")].map((image) => image.decode()));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}"""


def report(page: Page, name: str, offset: float) -> None:
    times = page.evaluate(MOVES, offset)
    print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


def main() -> None:
    command = [sys.executable, "-m", "impasto", "studio", sys.argv[1], "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            ).new_page()
            page.goto(next(word for word in server.stdout.readline().split() if word.startswith("http")))
            page.wait_for_selector("#grid[aria-busy=false]")
            report(page, "Alone", 0.1)
            page.locator("#file").set_input_files(sys.argv[2])
            page.locator("#distance", has_text="Step ").wait_for(timeout=600_000)
            page.get_by_role("link", name="Create").first.click()
            report(page, "During an inversion", 0.3)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
