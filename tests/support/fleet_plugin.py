"""Loaded by every node of a `Fleet`: signs each request, and dies of certain pages."""

import os
import signal

from crawler.plugins import hookimpl


@hookimpl
def alter_request(headers):
    headers["X-Sender"] = f"{os.getppid()} {os.getpid()}"


@hookimpl
def parse_document(source):
    if "/poison" in source.url:
        os.kill(os.getpid(), signal.SIGKILL)
