"""Install MySQL from conda-forge: `python -m crawler.embedded.download SPEC PREFIX CACHE`.

It is a process of its own, so that the solver's memory and threads do not stay in a crawl.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler

SILENCE_TIMEOUT = 120


async def download(spec: str, prefix: Path, cache: Path) -> None:
    client = rattler.Client([rattler.networking.RetryMiddleware(2)], timeout=SILENCE_TIMEOUT)
    records = await rattler.solve(
        [os.environ.get("CRAWLER_CONDA_CHANNEL") or "conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=cache / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", client=client, show_progress=False)


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    os._exit(status)  # the library's threads may still call into an interpreter that is shutting down
