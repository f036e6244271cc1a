"""A private S3 server, SeaweedFS, on free loopback ports."""

import json
import secrets
import subprocess
from contextlib import contextmanager, suppress

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.rig import wait_until
from tests.services import free_port


class S3:
    def __init__(self):
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.key, self.secret = "pacegate", secrets.token_hex(16)
        # Without the first, boto3 may ask the cloud's metadata address for a key.
        self.credentials = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": "us-east-1",
        }

    def client(self):
        config = Config(retries={"total_max_attempts": 1}, read_timeout=20)
        session = boto3.Session(self.key, self.secret, region_name="us-east-1")
        return session.client("s3", endpoint_url=self.endpoint, config=config)

    def takes_files(self):
        client = self.client()
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="lab")
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="lab", Key="other/notes.txt", Body=b"Not Pacegate's.")
        return False


@contextmanager
def private_s3(weed, folder):
    """It has the bucket `lab`."""
    s3 = S3()
    credentials = [{"accessKey": s3.key, "secretKey": s3.secret}]
    identity = {"name": "lab", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
    ports += [f"-{part}.port.grpc={free_port()}" for part in ("master", "volume", "filer", "s3")]
    command = [
        *(weed, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-master.telemetry=false"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", f"-s3.port={s3.port}"),
        *("-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=30", *ports),
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or s3.takes_files(), pause_s=0.3)
            assert process.poll() is None, (folder / "log").read_text()
            yield s3
        finally:
            process.kill()
