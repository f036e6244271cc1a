"""Points a process's descriptors at files."""

from devices.virtual.system.process import Process
from devices.virtual.system.streams import Stream


def redirect(process: Process, descriptor: int, operator: str, target: str) -> bool:
    """Points a descriptor at a target. On failure it prints why, and returns False."""
    files, path = process.android.files, process.path(target)
    try:
        if operator == ">&":
            stream = process.descriptors[int(target)]
        elif operator == "<":
            stream = Stream(files.read(path, process.uid))
        else:
            stream = files.open_for_writing(path, process.uid, append=operator == ">>")
    except (KeyError, ValueError):
        process.print_error(f"{process.argv[0]}: >&{target} : bad file descriptor")
        return False
    except OSError as error:
        verb = "open" if operator == "<" else "create"
        process.print_error(f"{process.argv[0]}: can't {verb} {target}: {error.strerror}")
        return False
    process.descriptors[descriptor] = stream
    return True
