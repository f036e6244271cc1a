"""Stored files: where they are kept (a folder, an S3 bucket, its cache), and for how long."""


class StorageUnavailable(Exception):
    """The disk is full, or the bucket cannot be used. The same request can pass later."""


class DamagedObject(StorageUnavailable):
    """What the bucket sent does not have the SHA-256 that it is stored under."""
