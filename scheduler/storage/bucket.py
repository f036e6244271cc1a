"""Files in an S3 bucket, each under its SHA-256. It needs the `s3` extra."""

import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    NoCredentialsError,
    PartialCredentialsError,
)

from analysis.redaction import without_url_passwords
from scheduler.storage import StorageUnavailable

_CLIENT = Config(
    connect_timeout=5,
    read_timeout=60,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Many stores other than Amazon's refuse the checksums that boto3 adds unasked since 1.36.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# On one thread, one part of 8 MB is in memory at a time.
_TRANSFER = TransferConfig(use_threads=False, preferred_transfer_client="classic")
_ABSENT = ("404", "NoSuchKey")
_REFUSED = ("403", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken")
_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class Bucket:
    def __init__(self, name: str, prefix: str, endpoint: str) -> None:
        self._name = name
        self._prefix = f"{prefix}/" if prefix else ""
        with self._explained():
            self._client = boto3.Session().client(
                "s3", endpoint_url=endpoint or None, config=_CLIENT
            )
            # The answer to HEAD has no body, so a wrong bucket would pass for an absent file.
            self._client.list_objects_v2(Bucket=name, Prefix=self._prefix, MaxKeys=1)

    def __str__(self) -> str:
        return f"the S3 bucket {self._name}"

    def size_of(self, sha256: str) -> int | None:
        with self._explained():
            try:
                return int(self._client.head_object(**self._address(sha256))["ContentLength"])
            except ClientError as error:
                if _code_of(error) in _ABSENT:
                    return None
                raise

    def hashes(self) -> Iterator[str]:
        ours = re.compile(re.escape(self._prefix) + "[0-9a-f]{2}/([0-9a-f]{64})")
        with self._explained():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._name, Prefix=self._prefix):
                matches = (ours.fullmatch(entry["Key"]) for entry in page.get("Contents", ()))
                yield from (match[1] for match in matches if match)

    def put(self, source: IO[bytes], sha256: str) -> None:
        with self._explained():
            self._client.upload_fileobj(source, **self._address(sha256), Config=_TRANSFER)

    def download(self, sha256: str, target: Path) -> None:
        with self._explained():
            body = self._client.get_object(**self._address(sha256))["Body"]
            with closing(body), target.open("wb") as file:
                shutil.copyfileobj(body, file)

    def remove(self, sha256: str) -> None:
        with self._explained():
            self._client.delete_object(**self._address(sha256))

    def _address(self, sha256: str) -> dict[str, str]:
        return {"Bucket": self._name, "Key": f"{self._prefix}{sha256[:2]}/{sha256}"}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError) as error:
            cause = without_url_passwords(_cause_and_fix(error))  # AWS_ENDPOINT_URL may hold one.
            raise StorageUnavailable(f"Cannot use {self}: {cause}") from error


def _code_of(error: ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def _cause_and_fix(error: Exception) -> str:
    if isinstance(error, NoCredentialsError | PartialCredentialsError):
        return f"the server has no key for it. Set {_KEYS}."
    code = _code_of(error) if isinstance(error, ClientError) else ""
    if code == "NoSuchBucket":
        return "it does not exist. Create it, or correct PACEGATE_S3_BUCKET."
    if code in _REFUSED:
        return (
            f"it refused the server's key ({code}). Check {_KEYS}, and that the key may list, "
            "read, write and delete there."
        )
    return (
        f"{' '.join(str(error).split()).rstrip('.')}. "
        "Check the store, PACEGATE_S3_BUCKET, PACEGATE_S3_ENDPOINT and AWS_DEFAULT_REGION."
    )
