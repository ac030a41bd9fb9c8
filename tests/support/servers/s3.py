"""A SeaweedFS on loopback, as an S3 server."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.database import wait_until

_KEY, _SECRET = "test-key", "test-secret"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class SeaweedFS:
    """`env` leads boto3 here and nowhere else."""

    def __init__(self, directory):
        boto3 = pytest.importorskip("boto3", reason="needs the extra `s3`")
        if not shutil.which("weed"):
            pytest.skip("needs weed: micromamba install -c conda-forge seaweedfs")
        with ExitStack() as stack:
            free = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in _PORTS}
            self._ports = {name: listener.getsockname()[1] for name, listener in free.items()}
        self._directory, self._process = directory, None
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.env = {name: None for name in os.environ if name.startswith("AWS_")} | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "*",
        }
        from botocore.config import Config

        self.client = boto3.Session(_KEY, _SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=endpoint, config=Config(proxies={}, retries={"total_max_attempts": 1})
        )

    def __enter__(self):
        user = {
            "name": "test",
            "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}],
            "actions": ["Admin"],
        }
        self._directory.mkdir(exist_ok=True)
        (config := self._directory / "s3.json").write_text(json.dumps({"identities": [user]}))
        arguments = [
            *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *(
                "-master.telemetry=false",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=50",
                "-s3.port.iceberg=0",
            ),
            *(
                "-volume.minFreeSpace=0",
                "-master.raftHashicorp",
                f"-dir={self._directory}",
                f"-s3.config={config}",
            ),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with (self._directory / "log").open("ab") as log:
            self._process = subprocess.Popen(arguments, stdout=log, stderr=log, cwd=self._directory)
        return self

    def __exit__(self, *exc_info):
        self._process.kill()
        self._process.wait()

    def create_bucket(self, name):
        def works():
            assert self._process.poll() is None, log()
            try:
                if name not in [each["Name"] for each in self.client.list_buckets()["Buckets"]]:
                    self.client.create_bucket(Bucket=name)
                self.client.put_object(Bucket=name, Key="ready", Body=b"1")
                return self.client.delete_object(Bucket=name, Key="ready")
            except Exception:  # it is still starting
                return False

        def log():
            return (self._directory / "log").read_text()[-3000:]

        wait_until(works, 120, log)

    def copy_out(self, bucket, folder):
        for each in self.client.list_objects_v2(Bucket=bucket)["Contents"]:
            (path := folder / each["Key"]).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.client.get_object(Bucket=bucket, Key=each["Key"])["Body"].read())
