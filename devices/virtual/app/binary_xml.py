"""Writes a manifest in Android's binary XML, as laid out in androidfw's ResourceTypes.h."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

ANDROID_URI = "http://schemas.android.com/apk/res/android"
# Android knows its attributes by these ids, and expects them in this order.
ATTRIBUTE_IDS = {
    "label": 0x01010001,
    "name": 0x01010003,
    "hasCode": 0x0101000C,
    "debuggable": 0x0101000F,
    "exported": 0x01010010,
    "targetPackage": 0x01010021,
    "scheme": 0x01010027,
    "host": 0x01010028,
    "minSdkVersion": 0x0101020C,
    "versionCode": 0x0101021B,
    "versionName": 0x0101021C,
    "targetSdkVersion": 0x01010270,
    "vmSafeMode": 0x010102B8,
    "usesCleartextTraffic": 0x010104EC,
    "isSplitRequired": 0x01010591,
    "shell": 0x01010594,
}
STRING_POOL, DOCUMENT, RESOURCE_MAP = 0x001, 0x003, 0x180
START_NAMESPACE, END_NAMESPACE, START_TAG, END_TAG = range(0x100, 0x104)
STRING, INTEGER, BOOLEAN = 0x03, 0x10, 0x12
NONE = -1

Attribute = str | int | bool


@dataclass(frozen=True)
class Tag:
    name: str
    children: tuple["Tag", ...]
    attributes: dict[str, Attribute]


def tag(element: str, /, *children: Tag, **attributes: Attribute) -> Tag:
    return Tag(element, children, attributes)


class _Strings:
    """The pool of strings. It opens with the attributes that the resource map gives ids."""

    def __init__(self) -> None:
        self._indexes = {name: index for index, name in enumerate(ATTRIBUTE_IDS)}

    def index(self, text: str) -> int:
        return self._indexes.setdefault(text, len(self._indexes))

    def chunk(self) -> bytes:
        offsets, data = b"", b""
        for text in self._indexes:
            encoded = text.encode("utf-16-le")
            offsets += struct.pack("<I", len(data))
            data += struct.pack("<H", len(encoded) // 2) + encoded + bytes(2)
        header = struct.pack("<5I", len(self._indexes), 0, 0, 28 + len(offsets), 0)
        return _chunk(STRING_POOL, header, offsets + data + bytes(-len(data) % 4))


def encode(root: Tag) -> bytes:
    strings = _Strings()
    namespace = struct.pack("<2I", strings.index("android"), strings.index(ANDROID_URI))
    nodes = [_node(START_NAMESPACE, namespace), *_tags(root, strings)]
    nodes.append(_node(END_NAMESPACE, namespace))
    ids = _chunk(RESOURCE_MAP, b"", struct.pack(f"<{len(ATTRIBUTE_IDS)}I", *ATTRIBUTE_IDS.values()))
    return _chunk(DOCUMENT, b"", b"".join([strings.chunk(), ids, *nodes]))


def _tags(element: Tag, strings: _Strings) -> Iterator[bytes]:
    name = struct.pack("<2i", NONE, strings.index(element.name))
    keys = sorted(element.attributes, key=strings.index)
    attributes = b"".join(_attribute(key, element.attributes[key], strings) for key in keys)
    yield _node(START_TAG, name + struct.pack("<6H", 20, 20, len(keys), 0, 0, 0) + attributes)
    for child in element.children:
        yield from _tags(child, strings)
    yield _node(END_TAG, name)


def _attribute(key: str, value: Attribute, strings: _Strings) -> bytes:
    if isinstance(value, str):
        raw, kind, data = strings.index(value), STRING, strings.index(value)
    elif isinstance(value, bool):
        raw, kind, data = NONE, BOOLEAN, -1 if value else 0
    else:
        raw, kind, data = NONE, INTEGER, value
    namespace = strings.index(ANDROID_URI) if key in ATTRIBUTE_IDS else NONE
    return struct.pack("<3iHBBi", namespace, strings.index(key), raw, 8, 0, kind, data)


def _node(kind: int, body: bytes) -> bytes:
    line, comment = 1, NONE
    return _chunk(kind, struct.pack("<2i", line, comment), body)


def _chunk(kind: int, header: bytes, body: bytes) -> bytes:
    header_size = 8 + len(header)
    return struct.pack("<2HI", kind, header_size, header_size + len(body)) + header + body
