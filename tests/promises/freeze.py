"""Writes what a release offers and stores into `releases/NAME`: `make freeze NAME=0.2`."""

import argparse
import gzip
import json
import lzma
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

from tests.promises.breaks import shape_of
from tests.promises.probing import CHECKOUT, Sandbox

RELEASES = Path(__file__).parent / "releases"
DATABASE = "pacegate.sqlite3"
DEMO = "pacegate demo"

_ROWS = {
    "alerts": "SELECT id FROM analysis_alert",
    "attempts": "SELECT id FROM scheduler_attempt WHERE evidence != ''",
    "bisections": "SELECT id FROM scheduler_bisection",
    "builds": "SELECT sha256 FROM scheduler_build",
    "commits": 'SELECT "commit" FROM analysis_revision WHERE id IN '
    "(SELECT revision_id FROM scheduler_job)",
    "comparisons": "VALUES (1), (2)",
    "devices": "SELECT id FROM devices_device",
    "jobs": "SELECT id FROM scheduler_job",
    "projects": "SELECT name FROM analysis_project",
    "scenarios": "SELECT id FROM analysis_scenario",
}
"""What may follow each word in an address."""


def freeze(checkout, scratch, target):
    lab = Sandbox(scratch / "lab", checkout)
    with ThreadPoolExecutor() as pool:
        demo = pool.submit(Sandbox(scratch / "demo", checkout).pacegate, "demo", "--once", "--json")
        surface, tour = Sandbox(scratch / "surface", checkout).surface(), lab.tour()
    with closing(sqlite3.connect(lab.home / DATABASE)) as database:
        (lab.folder / "database.sql").write_text("\n".join(database.iterdump()), encoding="utf-8")
        reads = [path for path, it in surface["openapi"]["paths"].items() if "get" in it]
        visit = {
            "at": datetime.now(UTC).isoformat(),
            "tokens": tour["tokens"],
            "api": [it.removeprefix("/api/v1/") for it in _addresses(reads, database)],
            "pages": _addresses(surface["routes"], database),
            "poll": json.loads((lab.folder / "kept/poll.json").read_bytes()),
        }
    answers = lab.visit(visit)
    for part in ("api", "pages"):
        answers[part] = {path: it for path, it in answers[part].items() if _is_found(it)}
        visit[part] = list(answers[part])
    (lab.folder / "visit.json").write_text(json.dumps(visit))
    (lab.folder / "answers.json").write_text(json.dumps(answers))

    shapes = printed_shapes(tour) | {DEMO: shape_of(json.loads(demo.result()))}
    offered = surface | {
        "shapes": shapes,
        "exit-codes": tour["exit_codes"],
        "webhooks": webhook_shapes(tour),
        "reports": report_shapes(lab.folder),
    }
    target.mkdir()
    for name, document in offered.items():
        (target / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")
    stored = ("database.sql", "home/files", "kept", "backup.tar", "visit.json", "answers.json")
    _pack(lab.folder, stored, target / "stored.tar.xz")
    for file in target.iterdir():
        _refuse_paths(file.name, file.read_bytes(), (scratch, checkout, CHECKOUT))


def printed_shapes(tour):
    documents = defaultdict(list)
    for it in tour["printed"].values():
        documents[it["verb"]].append(it["document"])
    return {verb: shape_of(*found) for verb, found in documents.items()}


def webhook_shapes(tour):
    return {event: shape_of(payload) for event, payload in tour["webhooks"].items()}


def report_shapes(folder):
    return {
        it.name: shape_of(json.loads(it.read_bytes())) if it.suffix == ".json" else {}
        for it in sorted((folder / "report").iterdir())
    }


def _addresses(routes, database):
    """Each route, with the lab's own rows in place of its parameters."""
    found = []
    for route in routes:
        parameter = re.search(r"(\w+)/([<{][\w:]+[>}])", route)
        if parameter is None:
            found += [] if "<" in route or "oidc" in route else [route]
        elif query := _ROWS.get(parameter[1]):
            filled = [route.replace(parameter[2], str(it), 1) for (it,) in database.execute(query)]
            found += _addresses([_with_dashes(it) for it in filled], database)
    return found


def _with_dashes(address):
    """SQLite keeps a UUID without them."""
    return re.sub(r"/(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})/", r"/\1-\2-\3-\4-\5/", address)


def _is_found(answer):
    return (answer["status"] if isinstance(answer, dict) else answer) == 200


def _pack(folder, names, target):
    def anonymous(entry):
        entry.uid = entry.gid = entry.mtime = 0
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(target, "w:xz") as archive:
        for name in names:
            if (folder / name).exists():
                archive.add(folder / name, name, filter=anonymous)


def _refuse_paths(name, content, paths):
    """Looks inside whatever is packed."""
    if content.startswith(b"\xfd7zXZ"):
        inner = {name: lzma.decompress(content)}
    elif content.startswith(b"\x1f\x8b"):
        inner = {name: gzip.decompress(content)}
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            inner = {it: archive.read(it) for it in archive.namelist()}
    elif content[257:262] == b"ustar":
        with tarfile.open(fileobj=BytesIO(content)) as archive:
            inner = {it.name: archive.extractfile(it).read() for it in archive if it.isfile()}
    else:
        inner = {}
    for inner_name, inner_content in inner.items():
        _refuse_paths(inner_name, inner_content, paths)
    for path in paths:
        if bytes(path) in content:
            raise SystemExit(f"{name} holds the path {path}. Nothing was frozen.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="Such as 0.2.")
    parser.add_argument("checkout", type=Path, nargs="?", default=CHECKOUT)
    options = parser.parse_args()
    target = RELEASES / options.name
    if target.exists():
        raise SystemExit(f"{target} is frozen already. If it was never released, delete it first.")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        freeze(options.checkout.resolve(), scratch, scratch / "frozen")
        shutil.move(scratch / "frozen", target)
    print(f"Wrote {target}. Commit it.")


if __name__ == "__main__":
    main()
