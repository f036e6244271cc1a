"""Runs the demo, and writes the README's screenshots beside this file. `make screenshots`."""

import io
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from PIL import Image
from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).parent
WIDTH, TALLEST = 1200, 1060
QUIET_CHROMIUM = [
    *("--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-first-run"),
]


@contextmanager
def finished_demo() -> Iterator[dict[str, Any]]:
    """Yields the demo's JSON, while it goes on serving."""
    command = [sys.executable, "-m", "lab", "demo", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            document = ""
            while not document.endswith("\n}\n"):
                document += demo.stdout.readline() or sys.exit("The demo ended before its story.")
            yield json.loads(document)
        finally:
            demo.terminate()


def take(story: dict[str, Any], chromium: str) -> None:
    if missing := [it["name"] for it in story["chapters"] if not it["happened"]]:
        sys.exit(f"No screenshot was taken, since this did not happen: {', '.join(missing)}.")
    chapters = {it["name"]: it["url"] for it in story["chapters"]}
    # The link that signs in leads to the project.
    pages = {
        "project": story["sign_in"],
        "job": chapters["A regression, and its blame"],
        "history": chapters["Creep"],
        "fleet": urljoin(story["sign_in"], "/devices/"),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)
        page = browser.new_page(viewport={"width": WIDTH, "height": 400}, color_scheme="light")
        for name, url in pages.items():
            if not page.goto(url).ok:
                sys.exit(f"{url} did not open.")
            top = {"x": 0, "y": 0, "width": WIDTH, "height": TALLEST}
            save_small(page.screenshot(full_page=True, clip=top), FOLDER / f"{name}.png")


def save_small(png: bytes, path: Path) -> None:
    image = Image.open(io.BytesIO(png)).convert("RGB")
    # Unlike the default, this method keeps a colour that few pixels have, such as a verdict's.
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)
    print(f"{path.name}: {path.stat().st_size // 1000} KB")


if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("Install Chromium, and put it on the PATH.")
    with finished_demo() as story:
        take(story, chromium)
