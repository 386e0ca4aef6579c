"""The outside programs that `.ci/install-programs` provides."""

import os
import shutil
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "driftline")


def program(name):
    found = shutil.which(name) or shutil.which(name, path=f"{CACHE}/bin:{CACHE}/conda/bin")
    assert found, f"{name} is not installed: run .ci/install-programs"
    return found


def output_of(name, *args, **options):
    done = subprocess.run([program(name), *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
