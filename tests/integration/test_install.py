import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.telemetry import fleet, parse_lines, write_lines

ROOT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_installed_copy_runs_outside_the_checkout(source, deployment, tmp_path):
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin/pip", "install", "--quiet", "--no-compile", source(tmp_path)], check=True)
    command, rows = [str(environment / "bin/driftline")], fleet(hosts=2)

    done = subprocess.run(
        [*command, "detect", write_lines(tmp_path / "rows.jsonl", rows), "--key", "host", "--events", "events"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    )
    assert done.returncode == 0, done.stderr
    assert "compiling" in done.stderr

    deployment.create()
    deployment.send(rows)
    deployment.start_worker("--key", "host", command=command)
    deployment.assert_equals((parse_lines(done.stdout), parse_lines((tmp_path / "events").read_text())))
    shutil.rmtree(environment)
