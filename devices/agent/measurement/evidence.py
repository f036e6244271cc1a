"""The folder of what an attempt saw: one subfolder for each block, and an index of them."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from analysis.errors import BadInput
from analysis.explanations.blocks import INDEX, BlockEntry
from devices.protocol.messages import Vitals

_VITALS = "vitals.jsonl"
_LONGEST_NAME = 80


class Evidence:
    def __init__(self, root: Path) -> None:
        self._root = root

    def begin(self) -> None:
        """Creates the folder, replacing the evidence of an earlier run and nothing else."""
        root = self._root
        if (root / _VITALS).exists():
            shutil.rmtree(root)
        if root.exists() and (root.is_file() or any(root.iterdir())):
            raise BadInput(f"{root} holds files that are not Pacegate's. Choose another --out.")
        root.mkdir(parents=True, exist_ok=True)
        self.write_vitals(())

    def new_folder(self, scenario: str, block: str) -> Path:
        """Creates a block's folder. A repeated block gets a new one, so earlier tries stay."""
        parent = self._root / safe_name(scenario)
        names = (block if n == 1 else f"{block}-try-{n}" for n in count(1))
        folder = next(parent / name for name in names if not (parent / name).exists())
        folder.mkdir(parents=True)
        return folder

    def paths_in(self, folder: Path) -> tuple[str, ...]:
        return tuple(map(self.path_of, sorted(folder.iterdir())))

    def path_of(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def add_to_index(self, entry: BlockEntry) -> None:
        with (self._root / INDEX).open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")

    def uncount_blocks(self) -> int:
        """Marks each block in the index as not counted, and returns how many had counted."""
        index = self._root / INDEX
        lines = index.read_bytes().splitlines() if index.exists() else []
        entries = [BlockEntry.model_validate_json(line) for line in lines]
        index.unlink(missing_ok=True)
        for entry in entries:
            self.add_to_index(entry.model_copy(update={"counted": False}))
        return sum(entry.counted for entry in entries)

    def write_vitals(self, history: Iterable[Vitals]) -> None:
        lines = (vitals.model_dump_json() + "\n" for vitals in history)
        (self._root / _VITALS).write_text("".join(lines))


def safe_name(name: str) -> str:
    """Returns a file name that stays in its folder, and differs for different names."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", name).strip(".")
    if plain == name and len(name) <= _LONGEST_NAME and name not in (INDEX, _VITALS):
        return name
    return f"{hashlib.sha256(name.encode()).hexdigest()[:8]}-{plain[-_LONGEST_NAME:]}"
