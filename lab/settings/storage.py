"""Where uploads and stored files go, and how long they stay."""

import os
import re
from importlib.util import find_spec

from analysis.errors import BadInput
from lab.server import environment
from lab.settings.site import HOME

FILES_FOLDER = HOME / "files"

FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
FILE_UPLOAD_TEMP_DIR = HOME / "uploads"

S3_BUCKET = os.environ.get("PACEGATE_S3_BUCKET", "").strip()
"""`PACEGATE_S3_BUCKET`: Stores files in this bucket, which must exist. Credentials come from
`AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_DEFAULT_REGION`, or any other source that
boto3 reads. They must allow listing, reading, writing and deleting.
"""
S3_PREFIX = os.environ.get("PACEGATE_S3_PREFIX", "").strip().strip("/")
"""`PACEGATE_S3_PREFIX`: A folder in the bucket. Two labs must not share one."""
S3_ENDPOINT = os.environ.get("PACEGATE_S3_ENDPOINT", "").strip()
"""`PACEGATE_S3_ENDPOINT`: The address of a store other than Amazon S3."""
S3_CACHE_FOLDER = HOME / "cache"
S3_CACHE_MB = environment.positive_integer("PACEGATE_S3_CACHE_MB", 10_240)
"""`PACEGATE_S3_CACHE_MB`: The size of each machine's cache of the bucket. Files that were used in
the last five minutes may take it over that.
"""

if S3_BUCKET and not find_spec("boto3"):
    raise BadInput(
        "PACEGATE_S3_BUCKET is set, but boto3 is not installed. "
        "Install Pacegate with its extra, as `pacegate[s3]`."
    )
_ADDRESS = r"https?://([\w.-]+|\[[\w:]+\])(:\d+)?(/[^\s@]*)?"
if S3_ENDPOINT and not re.fullmatch(_ADDRESS, S3_ENDPOINT):
    raise BadInput(
        "PACEGATE_S3_ENDPOINT is not an address. Set it to one such as https://s3.example.com, "
        "or leave it out for Amazon S3."
    )
if (S3_ENDPOINT or S3_PREFIX) and not S3_BUCKET:
    raise BadInput("An S3 endpoint or prefix is set, but no bucket. Set PACEGATE_S3_BUCKET too.")

# Files go only if an admin asks, so that an upgrade deletes none.
KEEP_BUILDS_DAYS = environment.whole_number("PACEGATE_KEEP_BUILDS_DAYS", 0)
"""`PACEGATE_KEEP_BUILDS_DAYS`: How long app and test APKs stay after their last use: an upload, a
request that names them, or the end of a job that has them. 0 keeps them for ever.
"""
KEEP_ARTEFACTS_DAYS = environment.whole_number("PACEGATE_KEEP_ARTEFACTS_DAYS", 0)
"""`PACEGATE_KEEP_ARTEFACTS_DAYS`: How long evidence, mocks and backend traces stay after their last
use. An R8 mapping goes once its build has gone too. 0 keeps them for ever.
"""
KEEP_HEALTH_DAYS = environment.whole_number("PACEGATE_KEEP_HEALTH_DAYS", 90)
"""`PACEGATE_KEEP_HEALTH_DAYS`: How long phones' health samples stay. 0 keeps them for ever."""
