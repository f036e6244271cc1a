"""Where uploads and stored files go, and how long they stay."""

import os
import re
from importlib.util import find_spec

from analysis.errors import BadInput
from lab import environment
from lab.settings.site import HOME

FILES_FOLDER = HOME / "files"

FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
FILE_UPLOAD_TEMP_DIR = HOME / "uploads"

S3_BUCKET = os.environ.get("PACEGATE_S3_BUCKET", "").strip()
S3_PREFIX = os.environ.get("PACEGATE_S3_PREFIX", "").strip().strip("/")
S3_ENDPOINT = os.environ.get("PACEGATE_S3_ENDPOINT", "").strip()
S3_CACHE_FOLDER = HOME / "cache"
S3_CACHE_MB = environment.positive_integer("PACEGATE_S3_CACHE_MB", 10_240)

if S3_BUCKET and not find_spec("boto3"):
    raise BadInput(
        "PACEGATE_S3_BUCKET is set, but boto3 is not installed. "
        "Install Pacegate with its extra, as `pacegate[s3]`."
    )
if S3_ENDPOINT and not re.fullmatch(r"https?://([\w.-]+|\[[\w:]+\])(:\d+)?(/\S*)?", S3_ENDPOINT):
    raise BadInput(
        "PACEGATE_S3_ENDPOINT is not an address. Set it to one such as https://s3.example.com, "
        "or leave it out for Amazon S3."
    )
if (S3_ENDPOINT or S3_PREFIX) and not S3_BUCKET:
    raise BadInput("An S3 endpoint or prefix is set, but no bucket. Set PACEGATE_S3_BUCKET too.")

# 0 keeps them for ever. Files go only if an admin asks, so that an upgrade deletes none.
KEEP_BUILDS_DAYS = environment.whole_number("PACEGATE_KEEP_BUILDS_DAYS", 0)
KEEP_ARTEFACTS_DAYS = environment.whole_number("PACEGATE_KEEP_ARTEFACTS_DAYS", 0)
KEEP_HEALTH_DAYS = environment.whole_number("PACEGATE_KEEP_HEALTH_DAYS", 90)
