"""Times the studio in Chromium, from a slider's move until nine new pictures are decoded and a frame is drawn.

    python benchmarks/studio.py MODEL [PICTURE]

It moves each slider of the Create view in turn. With a PICTURE, it does so again while that is being inverted.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright

MOVES = 60
FIRST_INVERSION_STEP_MS = 600_000

# This runs in the page, and returns the milliseconds that each move took.
TIME_MOVES = """async ({ moves, firstValue }) => {
  const grid = document.getElementById("grid");
  const sliders = document.querySelectorAll("#controls [type=range]");

  function untilAnswered() {
    return new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (grid.ariaBusy === "false") {
          observer.disconnect();
          resolve();
        }
      });
      observer.observe(grid, { attributes: true });
    });
  }

  const times = [];
  for (let move = 0; move < moves; move++) {
    const slider = sliders[move % sliders.length];
    const share = firstValue + move / 100;
    const start = performance.now();
    const answered = untilAnswered();
    slider.value = Number(slider.min) + share * (slider.max - slider.min);
    slider.dispatchEvent(new Event("input"));
    await answered;
    await Promise.all([...grid.querySelectorAll("img")].map((image) => image.decode()));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}"""


@contextmanager
def running_studio(model: str) -> Iterator[str]:
    """Start `impasto studio` on a free port, and yield its address."""
    command = [sys.executable, "-m", "impasto", "studio", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield next(word for word in server.stdout.readline().split() if word.startswith("http"))
        finally:
            server.terminate()


def report(page: Page, name: str, first_value: float) -> None:
    """Time one series of moves, which sweep the sliders upwards from the share `first_value` of their range."""
    times = page.evaluate(TIME_MOVES, {"moves": MOVES, "firstValue": first_value})
    print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


def main() -> None:
    """Run the benchmark for the model that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("picture", nargs="?")
    arguments = parser.parse_args()

    with running_studio(arguments.model) as address, sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector("#grid[aria-busy=false]")
        report(page, "Alone", first_value=0.1)

        if arguments.picture:
            page.locator("#file").set_input_files(arguments.picture)
            page.locator("#distance", has_text="Step ").wait_for(timeout=FIRST_INVERSION_STEP_MS)
            page.get_by_role("navigation").get_by_role("link", name="Create").click()
            report(page, "During an inversion", first_value=0.3)


if __name__ == "__main__":
    main()
