"""Released versions, installed from this repository's history."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).resolve().parents[2]
RELEASES = {"0006": "d60d556863f3519807fc24e3c1ffecfc38e82e35"}  # the commit of each schema revision


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, f"This needs a clone with its whole history: {done.stderr.decode()}"
    return done.stdout


def installed(commit):
    """The `bin` folder of an environment that has this commit and the libraries of its own lock file."""
    home = Path(sys.prefix) / "releases" / commit
    home.parent.mkdir(exist_ok=True)
    with FileLock(home.with_suffix(".lock")):
        if not (home / "complete").exists():
            shutil.rmtree(home, ignore_errors=True)
            _install(commit, home)
            (home / "complete").touch()
    return home / "bin"


def _install(commit, home):
    with tempfile.TemporaryDirectory() as source:
        subprocess.run(["tar", "-x", "-C", source], input=git("archive", commit), check=True)
        has_uv = shutil.which("uv") is not None
        subprocess.run([sys.executable, "-m", "venv", *["--without-pip"] * has_uv, home], check=True)
        pip = ["uv", "pip", "install", "--compile-bytecode", "--python", home]
        subprocess.run(
            [*(pip if has_uv else [home / "bin/pip", "install"]), "--quiet", "-c", "requirements.lock", "."],
            cwd=source,
            check=True,
        )
