"""Signs a virtual APK under scheme v2, the same way every time.

The key follows from a public label, so it protects nothing: never sign a real app with it.
"""

import hashlib
import struct
from datetime import UTC, datetime
from functools import cache

from asn1crypto import keys, x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from analysis.formats.apk.signatures import BLOCK_MAGIC, SCHEME_V2

ECDSA_WITH_SHA256 = struct.pack("<I", 0x0201)
DIGEST_CHUNK_BYTES = 1 << 20
END_RECORD_BYTES = 22
P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def sign(apk: bytes, label: str) -> bytes:
    """Inserts the signing block into a zip that has no comment."""
    end = apk[-END_RECORD_BYTES:]
    (directory_offset,) = struct.unpack_from("<I", end, 16)
    entries, directory = apk[:directory_offset], apk[directory_offset:-END_RECORD_BYTES]
    block = _signing_block(_digest(entries, directory, end), label)
    moved_end = end[:16] + struct.pack("<I", directory_offset + len(block)) + end[20:]
    return entries + block + directory + moved_end


def _digest(*sections: bytes) -> bytes:
    digests = [
        hashlib.sha256(b"\xa5" + _sized(section[at : at + DIGEST_CHUNK_BYTES])).digest()
        for section in sections
        for at in range(0, len(section), DIGEST_CHUNK_BYTES)
    ]
    return hashlib.sha256(b"\x5a" + struct.pack("<I", len(digests)) + b"".join(digests)).digest()


def _signing_block(digest: bytes, label: str) -> bytes:
    certificate, public_key = _identity(label)
    signed = _list_of(ECDSA_WITH_SHA256 + _sized(digest)) + _list_of(certificate) + _sized(b"")
    signatures = _list_of(ECDSA_WITH_SHA256 + _sized(_signature(signed, label)))
    pair = struct.pack("<I", SCHEME_V2) + _list_of(_sized(signed) + signatures + _sized(public_key))
    pairs = struct.pack("<Q", len(pair)) + pair
    size = struct.pack("<Q", len(pairs) + 8 + len(BLOCK_MAGIC))
    return size + pairs + size + BLOCK_MAGIC


def _sized(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def _list_of(only_item: bytes) -> bytes:
    return _sized(_sized(only_item))


@cache
def _identity(label: str) -> tuple[bytes, bytes]:
    """Returns a self-signed certificate and its public key, both in DER."""
    public_key = (
        _key(label).public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    )
    name = x509.Name.build({"common_name": "Pacegate virtual app"})
    algorithm = {"algorithm": "sha256_ecdsa"}
    body = x509.TbsCertificate(
        {
            "version": "v3",
            "serial_number": 1,
            "signature": algorithm,
            "issuer": name,
            "validity": {
                "not_before": x509.Time({"utc_time": datetime(2020, 1, 1, tzinfo=UTC)}),
                "not_after": x509.Time({"general_time": datetime(2120, 1, 1, tzinfo=UTC)}),
            },
            "subject": name,
            "subject_public_key_info": keys.PublicKeyInfo.load(public_key),
        }
    )
    certificate = x509.Certificate(
        {
            "tbs_certificate": body,
            "signature_algorithm": algorithm,
            "signature_value": _signature(body.dump(), label),
        }
    )
    return certificate.dump(), public_key


def _signature(message: bytes, label: str) -> bytes:
    return _key(label).sign(message, ec.ECDSA(hashes.SHA256(), deterministic_signing=True))


def _key(label: str) -> ec.EllipticCurvePrivateKey:
    secret = int.from_bytes(hashlib.sha256(label.encode()).digest()) % P256_ORDER
    return ec.derive_private_key(secret, ec.SECP256R1())
