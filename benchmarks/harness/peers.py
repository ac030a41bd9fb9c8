"""The other crawlers. Those in Python are installed on first use, each into an environment of its own."""

import json
import shutil
import subprocess
import sys

from filelock import FileLock

from benchmarks.harness.database import CACHE
from benchmarks.harness.processes import ROOT, Invalid
from crawler.rules.urls import host_of

VERSIONS = {"Scrapy": "2.19.0", "Crawlee": "1.11.0", "trafilatura": "2.4.0"}
# Crawlee's extra sql_mysql, which an older pip skips. aiomysql 0.3 cannot escape bytes with PyMySQL 1.2.
_SQL_MYSQL = ["sqlalchemy[asyncio]", "aiomysql", "cryptography", "pymysql<1.2"]
_REQUIREMENTS = {
    "scrapy": [f"scrapy=={VERSIONS['Scrapy']}", "uvloop", f"trafilatura=={VERSIONS['trafilatura']}"],
    "crawlee": [f"crawlee[parsel]=={VERSIONS['Crawlee']}", "uvloop", *_SQL_MYSQL],
}


def python_of(peer):
    folder, requirements = CACHE / peer, _REQUIREMENTS[peer]
    python, receipt = folder / "bin" / "python", folder / "installed.json"
    wanted = json.dumps([sys.version, *requirements])
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{peer}.lock"):
        if not (python.exists() and receipt.exists() and receipt.read_text() == wanted):
            print(f"Installing {requirements[0]} in {folder}.", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            pip = [python, "-m", "pip", "--disable-pip-version-check"]
            subprocess.run([*pip, "install", "--quiet", *requirements], check=True)
            receipt.write_text(wanted)
    return python


def python_commands(peer, seeds, processes, per_process=lambda number: {}, **options):
    """One command for each process. They share out the hosts, and so need no common queue."""
    program = [python_of(peer), ROOT / "benchmarks" / "peers" / f"with_{peer}.py"]
    hosts = [*dict.fromkeys(map(host_of, seeds))]
    shares = [{*hosts[number::processes]} for number in range(min(processes, len(hosts)))]
    return [
        [*program, json.dumps(options | per_process(number)), *(s for s in seeds if host_of(s) in share)]
        for number, share in enumerate(shares)
    ]


def wget2_command(seeds, threads):
    if not shutil.which("wget2"):
        raise Invalid("wget2 is not installed.")
    return [
        *("wget2", "--no-config", "--quiet", "--recursive", "--level=0", "--delete-after"),
        *("--no-hsts", "--no-hpkp", "--no-ocsp", "--no-tcp-fastopen"),
        *("--ignore-tags=img,link,script,object,form", f"--max-threads={threads}", *seeds),
    ]


def wget2_version():
    words = subprocess.run(["wget2", "--version"], capture_output=True, text=True, check=True).stdout.split()
    return words[2]
