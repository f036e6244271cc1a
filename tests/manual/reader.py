"""Someone who follows the manual: types its blocks into bash, and knows which are left."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.manual.pages import CHECKOUT, PART, sections
from tests.rig import wait_until
from tests.services import free_port

# What the manual prints in place of the reader's own, and a test must never reach.
NOT_OURS = re.compile(r"(:8000|15037|:5432|:6379|0\.0\.0\.0|github\.com|PASSWORD|/mnt|/srv)\b|…")
ENDS_ITS_JOBS = "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n"


def all_blocks(page):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    languages = {it["language"] for it in PART.finditer(text)} - {None}
    return {
        (page, heading, language): found
        for language in languages
        for heading, found in sections(page, language).items()
    }


class Reader(ExitStack):
    def __init__(self, pacegate, pages):
        super().__init__()
        self.pacegate, self.folder = pacegate, pacegate.folder
        self.blocks = {place: found for it in pages for place, found in all_blocks(it).items()}
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.own = {
            "http://127.0.0.1:8000": self.url,
            "pacegate serve": f"pacegate serve --port {port}",
        }
        """What it types in place of the manual's addresses and paths."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        pacegate.env |= {"PATH": path, "NO_PROXY": "*", "no_proxy": "*"}
        self.log = self.folder / "stderr.log"

    def take(self, page, heading, language="sh"):
        """The next block under that heading."""
        return self.blocks[page, heading, language].pop(0)

    def left(self):
        """Each block that was not taken, as `page: heading`."""
        return sorted(f"{at[0]}: {at[1]}" for at, found in self.blocks.items() for _ in found)

    def start(self, block, **variables):
        for printed, own in self.own.items():
            block = block.replace(printed, str(own))
        assert not NOT_OURS.search(block), block
        with self.log.open("a") as log:
            process = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", ENDS_ITS_JOBS + block],
                cwd=self.folder,
                env=os.environ | self.pacegate.env | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self.callback(_end, process)
        return process

    def finish(self, process, exits_with=0):
        out, _ = process.communicate(timeout=120)
        assert process.returncode == exits_with, out + self.said()
        return out

    def run(self, block, exits_with=0, **variables):
        return self.finish(self.start(block, **variables), exits_with)

    def said(self):
        """All that the commands have written to stderr."""
        return self.log.read_text(encoding="utf-8", errors="replace")

    def wait_for(self, condition, process):
        wait_until(lambda: condition() or process.poll() is not None, pause_s=0.1)
        assert process.poll() is None, self.said()


def _end(process):
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.communicate()
    process.stdout.close()
