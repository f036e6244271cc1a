"""An attempt's evidence, written by hand."""

import io
import json
import zipfile

MS = 1_000_000


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def telemetry(side, name="bind", ms=50, output=1):
    records = [{"type": "call", "name": "total", "input": 1, "output": output}]
    for n in range(10):
        id, start = f"{side[0]}{n}", n * 1000 * MS
        end = start + ms * MS + n * MS // 10
        times = {"start_ns": start, "end_ns": end}
        records += [
            {"type": "scenario", "name": "open_chat", "id": id, **times, "end_ns": end + 50 * MS},
            {"type": "span", "name": name, "id": f"{id}.0", "parent": id, **times},
        ]
    return lines(records)


def block(side, **options):
    return side, {"telemetry.jsonl": telemetry(side, **options)}


def packed(*blocks):
    """Each block is a side, its files by name, and what else its index entry says."""
    buffer, index = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, (side, files, *more) in enumerate(blocks):
            entry = {"folder": f"b{number}", "scenario": "open_chat", "side": side}
            entry |= {"package": "app", "purpose": "samples", "round": 1, "counted": True}
            index.append(entry | {"warmups": 0, "iterations": 10} | dict(*more))
            for name, content in files.items():
                archive.writestr(f"b{number}/{name}", content)
        archive.writestr("blocks.jsonl", lines(index))
    return buffer.getvalue()


def backend_traces(side, name):
    """Zipkin: one span for each iteration of `telemetry`, under its correlation id."""
    span = {"id": "1", "name": name, "timestamp": 1, "duration": 900, "kind": "SERVER"}
    return json.dumps([span | {"traceId": f"{side[0]}{n}"} for n in range(10)]).encode()
