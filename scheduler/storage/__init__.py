"""The places where a stored file can be: a local folder, an S3 bucket, and the bucket's cache."""


class StorageUnavailable(Exception):
    """The disk is full, or the bucket cannot be used. The same request can pass later."""
