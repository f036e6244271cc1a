"""Tallies which Maestro flows can be run, in a folder that holds one checkout a subfolder.

It draws from the checkouts in turn, in an order that depends only on the flows' paths, so that a
large one does not outweigh the rest. A flow counts if neither it nor a sub-flow has anything
unsupported.
"""

import argparse
from collections import Counter
from itertools import chain, zip_longest
from pathlib import Path

from analysis.errors import BadInput
from analysis.fingerprints import fingerprint
from devices.journeys.files import files_in_folder, find_flows
from devices.journeys.reader import read_flow


def causes(checkout: Path, path: str) -> dict[str, str]:
    """Returns each cause, with its first place."""
    try:
        flow, _ = read_flow(path, files_in_folder(checkout))
    except BadInput as error:
        return {"not a valid flow": str(error)}
    return {f"`{it.command}` {it.reason}": str(it.source) for it in reversed(flow.unsupported)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, help="How many flows to draw. By default, all.")
    parser.add_argument("--list", action="store_true", help="Name each flow that cannot be run.")
    options = parser.parse_args()
    by_checkout = [
        [(checkout, path) for path in sorted(find_flows(checkout), key=fingerprint)]
        for checkout in sorted(options.folder.iterdir())
    ]
    drawn = list(filter(None, chain.from_iterable(zip_longest(*by_checkout))))[: options.sample]
    tally: Counter[str] = Counter()
    runnable = 0
    for checkout, path in drawn:
        found = causes(checkout, path)
        runnable += not found
        tally.update(found.keys())
        for cause, place in found.items() if options.list else ():
            print(f"{checkout.name}/{path}: {cause} ({place})")
    checkouts = len({checkout for checkout, _ in drawn})
    print(f"{runnable} of {len(drawn)} flows from {checkouts} checkouts have nothing unsupported.")
    for cause, count in tally.most_common():
        print(f"{count:5} {cause}")


if __name__ == "__main__":
    main()
