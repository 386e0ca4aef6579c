"""The image's files in a temporary folder, and its containers as plain processes of a user who cannot change them.

Python and the runtime dependencies are copied, since that user may not be able to read the originals.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import driftline
import driftline_models
from tests.support.manifests import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
HOME = "/opt/driftline"
# What Numba sees of the machine that builds the image: not this one.
OTHER_CPU = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name = lambda: "another-model"
llvm.get_host_cpu_features = llvm.targets.FeatureMap
"""


def instructions(name):
    return re.findall(rf"^{name} (.+)", DOCKERFILE, re.MULTILINE)


def installed_files(requirements, extras=()):
    """The top-level files and folders of these distributions, and of all that they require."""
    found = set()
    for needed in map(Requirement, requirements):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            distribution = metadata.distribution(needed.name)
            tops = {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}
            found |= set(map(distribution.locate_file, tops))
            found |= installed_files(distribution.requires or (), needed.extras)
    return found


class Container(subprocess.Popen):
    def __init__(self, command, environment, tmp, user):
        self.environment, self.tmp, self._log = environment, tmp, tmp.with_suffix(".log")
        self._as_user = {"env": environment, "cwd": tmp, **user}
        with self._log.open("w") as log:
            super().__init__(command, stdout=log, stderr=log, **self._as_user)

    @property
    def log(self):
        return self._log.read_text()

    def execute(self, command):
        """As `docker exec` does."""
        return subprocess.run(command, capture_output=True, text=True, **self._as_user)


class Image:
    def __init__(self, folder):
        self._folder, self.home = folder, folder / "driftline"
        folder.chmod(0o755)
        self._install()
        known = dict(each.split("=") for each in instructions("ARG")) | {"PATH": os.defpath}
        [variables] = instructions("ENV")
        variables = re.sub(r"\$(\w+)", lambda name: known[name[1]], variables.replace(HOME, str(self.home)))
        self.environment = dict(each.split("=") for each in shlex.split(variables)) | {
            "PYTHONHOME": str(self.home),
            "PYTHONPATH": str(self.home / "packages"),
            "LD_LIBRARY_PATH": str(self.home / "lib"),
        }
        (folder / "sitecustomize.py").write_text(OTHER_CPU)
        building = self.environment | {"PYTHONPATH": f"{self.home / 'packages'}:{folder}"}
        for step in instructions("RUN"):
            if HOME in step and "pip" not in step:
                subprocess.run(step.replace(HOME, str(self.home)), shell=True, check=True, cwd=ROOT, env=building)

    def run(self, args, environment, entrypoint=None):
        tmp = self._folder / f"container-{len(list(self._folder.glob('*.log')))}"
        tmp.mkdir()
        user = {}
        if os.getuid() == 0:
            uid, gid = map(int, instructions("USER")[0].split(":"))
            os.chown(tmp, uid, gid)
            user = {"user": uid, "group": gid, "extra_groups": []}

        def moved(text):
            return text if str(self._folder) in text else re.sub(r"/tmp\b", str(tmp), text)

        command = [*(entrypoint or json.loads(*instructions("ENTRYPOINT"))), *args]
        environment = {name: moved(value) for name, value in (self.environment | environment).items()}
        return Container(list(map(moved, command)), environment, tmp, user)

    def _install(self):
        """In place of the base image and pip."""
        stdlib, packages, programs = Path(sysconfig.get_path("stdlib")), self.home / "packages", self.home / "bin"
        unused = shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc", "sitecustomize.py")
        shutil.copytree(stdlib, self.home / "lib" / stdlib.name, ignore=unused)
        for library in stdlib.parent.glob("libpython3*.so.*"):
            shutil.copy(library, self.home / "lib")
        packages.mkdir()
        for source in installed_files(PROJECT["project"]["dependencies"]):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, packages / source.name)
        for package in driftline, driftline_models:
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(*package.__path__, packages / package.__name__, ignore=ignore)
        programs.mkdir()
        shutil.copy(sys.executable, programs / "python")
        (programs / "driftline").write_text('#!/bin/sh\nexec python -P -m driftline "$@"\n')
        (programs / "driftline").chmod(0o755)
