"""Programs from conda-forge, installed once into the user's cache.

Run as a script, this file is the installer. It gets a process of its own because py-rattler
can crash the interpreter as it exits.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from filelock import FileLock

INSTALL_TIMEOUT = 600
COMPLETE = ".complete"


class InstallError(Exception):
    """A package could not be installed. The message says which, and why."""


def conda_prefix(spec: str, *, cache: Path | None = None) -> Path:
    """The folder in which `spec`, such as `temporalio-cli=1.7.0`, is installed."""
    cache = cache or platformdirs.user_cache_path("agent-reach")
    prefix = cache / "conda" / re.sub(r"[^\w.]+", "-", spec)
    if (prefix / COMPLETE).exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not (prefix / COMPLETE).exists():
                _install_afresh(spec, prefix)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallError(f"cannot install {spec} into {prefix}: {error}") from error
    return prefix


def _install_afresh(spec: str, prefix: Path) -> None:
    # Packages embed their prefix, so they cannot be installed elsewhere and then moved.
    shutil.rmtree(prefix, ignore_errors=True)
    installer = subprocess.run(
        [sys.executable, "-P", __file__, spec, prefix],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=INSTALL_TIMEOUT,
    )
    if installer.returncode:
        shutil.rmtree(prefix, ignore_errors=True)
        reason = installer.stderr.strip() or f"the installer ended with {installer.returncode}"
        raise InstallError(f"cannot install {spec} from conda-forge: {reason}")
    (prefix / COMPLETE).touch()


async def _install(spec: str, prefix: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(*sys.argv[1:]))
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
