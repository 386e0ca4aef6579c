"""The manual's commands are run, and its links followed."""

import csv
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from driftline.cli.main import driftline as commands
from driftline.trial.broker import Broker
from tests.support.commands import driftline, free_port
from tests.support.deployment import Deployment
from tests.support.telemetry import fleet

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SERVICE = re.compile(r"driftline (broker|worker|web|notify|rebuild --every|tail(?!.*--no-follow))")


def command_lines(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", " ")
    return [line.partition("  #")[0].strip() for line in blocks.splitlines() if line.startswith("driftline ")]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """What the examples take for granted: a file, and a worker that has seen an incident."""
    folder, rows = tmp_path_factory.mktemp("docs"), fleet()
    for name in "metrics.csv", "hosts.csv":
        with (folder / name).open("w") as file:
            writer = csv.DictWriter(file, [*rows[0], "mode", "fault"])
            writer.writeheader()
            writer.writerows(row | {"mode": "idle", "fault": int(row["m0"] > 30)} for row in rows)
    with Broker() as broker, closing(Deployment(broker.address, folder)) as deployment:
        deployment.input = "telemetry"
        deployment.create()
        deployment.send(rows)
        deployment.start_worker("--key", "host")
        yield folder, deployment, deployment.events(1)[0]["incident"]


@pytest.mark.parametrize("page", [page for page in PAGES if command_lines(page)], ids=lambda page: page.name)
def test_a_pages_commands_work(page, running):
    folder, deployment, incident = running
    address = deployment.connection.broker
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DRIFTLINE_BROKER": address,
        "DRIFTLINE_NAME": deployment.name,
        "DRIFTLINE_PORT": str(free_port()),
    }
    for line in command_lines(page):
        if "--tls" in line:  # needs a secured broker, as in tests/kafka/test_security.py
            name, *arguments = shlex.split(line)[1:]
            commands.commands[name].make_parser(commands.make_context("driftline", [name])).parse_args(arguments)
            continue
        line = line.replace("localhost:9092", address).replace("3b01c4de90d948ab", incident)
        line = re.sub(r"https?://\S+", f"http://127.0.0.1:{free_port()}", line)
        line += " --name other" * line.startswith("driftline worker")
        process = subprocess.Popen(f"exec {line}", shell=True, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        try:
            if SERVICE.match(line):
                time.sleep(6)
                assert process.poll() is None, line
            else:
                assert process.wait() == 0, line
        finally:
            process.terminate()
            process.wait()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_example_settings_file_is_accepted(running):
    folder, *_ = running
    [settings] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/settings.md").read_text(), re.DOTALL)
    (folder / "example.toml").write_text(settings)
    assert "4 streams" in driftline("detect", folder / "metrics.csv", "--config", folder / "example.toml").stderr
