"""The framing and the messages of a simpleperf report, by simpleperf's cmd_report_sample.proto.

A file is the magic, a version, and records that each follow their size. A size of zero ends it.
Only the fields that Pacegate uses are declared, and text is declared as bytes, because the kernel
cuts a thread's name mid-character.
"""

import struct
from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

MAGIC = b"SIMPLEPERF"
HEADER = MAGIC + struct.pack("<H", 1)
SIZE = struct.Struct("<I")
OFF_CPU_EVENT = "sched:sched_switch"

_MESSAGES = {
    "CallChainEntry": {2: "uint32 file_id", 3: "int32 symbol_id"},
    "Sample": {
        1: "uint64 time",
        2: "int32 thread_id",
        # Each is a CallChainEntry, the innermost first. Few differ, so each is parsed only once.
        3: "repeated bytes callchain",
        4: "uint64 event_count",
        5: "uint32 event_type_id",
    },
    "LostSituation": {1: "uint64 sample_count", 2: "uint64 lost_count"},
    "File": {1: "uint32 id", 2: "bytes path", 3: "repeated bytes symbol"},
    "Thread": {1: "uint32 thread_id", 2: "uint32 process_id", 3: "bytes thread_name"},
    "MetaInfo": {
        1: "repeated bytes event_type",
        2: "bytes app_package_name",
        6: "bool trace_offcpu",
    },
    "ContextSwitch": {1: "bool switch_on", 2: "uint64 time", 3: "uint32 thread_id"},
    "Record": {
        1: "Sample sample",
        2: "LostSituation lost",
        3: "File file",
        4: "Thread thread",
        5: "MetaInfo meta_info",
        6: "ContextSwitch context_switch",
    },
}


def _pool() -> DescriptorPool:
    file = FileDescriptorProto(name="simpleperf.proto")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            field = declared.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type_name = kind
            else:
                field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
    pool = DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _pool()
Record: Any = GetMessageClass(_POOL.FindMessageTypeByName("Record"))
CallChainEntry: Any = GetMessageClass(_POOL.FindMessageTypeByName("CallChainEntry"))


def framed(records: Iterable[Any]) -> bytes:
    """Returns the file that holds these records."""
    packed = (record.SerializeToString() for record in records)
    return b"".join([HEADER, *(SIZE.pack(len(it)) + it for it in packed), SIZE.pack(0)])
