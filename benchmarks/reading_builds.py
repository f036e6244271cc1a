"""Time and peak memory to read a 500 MB APK, beside two readers that each do a part of that."""

import os
import tempfile
import time
import tracemalloc
from pathlib import Path
from zipfile import ZipFile

from pyaxmlparser import APK

from analysis.formats.apk import read_apk
from devices.virtual.app.build import write_app

SIZE_MB = 500


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_app(Path(folder))
        path = Path(folder, "app.apk")
        megabyte = os.urandom(1 << 20)
        with ZipFile(path, "a") as archive, archive.open("assets/video.mp4", "w") as asset:
            asset.writelines(megabyte for _ in range(SIZE_MB))
        readers = {
            "Pacegate, checking every entry": lambda: read_apk(path),
            "zipfile, checking every entry": lambda: ZipFile(path).testzip(),
            "pyaxmlparser.APK, manifest only": lambda: APK(str(path)),
        }
        for name, read in readers.items():
            tracemalloc.start()
            started_s = time.perf_counter()
            read()
            elapsed_s = time.perf_counter() - started_s
            peak_mb = tracemalloc.get_traced_memory()[1] / (1 << 20)
            tracemalloc.stop()
            print(f"{name:32} {elapsed_s:5.2f} s {peak_mb:7.1f} MB")


if __name__ == "__main__":
    main()
