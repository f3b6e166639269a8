"""Take the manual's pictures of the demo: `make screenshots`. It needs Chromium on the PATH."""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.daily.app_process import AppProcess

FOLDER = Path(__file__).parent


def photograph_app(page: Page) -> None:
    """Show the story that has the most stages."""
    with AppProcess("demo", "--serve") as app:
        app.wait_for("Following logs")
        page.goto(app.link)
        page.wait_for_selector(".row")
        rows = page.locator(".row").all()
        max(rows, key=lambda row: row.locator(".stages span").count()).locator(".open").click()
        page.wait_for_load_state()
        save(page, "app.png", 1360, 880)


def photograph_report(page: Page) -> None:
    with TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        command = [sys.executable, "-m", "oddflow", "demo", "--report", report]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        page.goto(report.as_uri())
        save(page, "report.png", 1150, 1100)


def save(page: Page, name: str, width: int, height: int) -> None:
    page.set_viewport_size({"width": width, "height": height})
    page.mouse.move(0, 0)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(FOLDER / name, optimize=True)


if __name__ == "__main__":
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for photograph in (photograph_app, photograph_report):
            photograph(browser.new_page(device_scale_factor=1.5))
