"""Running `driftline` as a user does."""

import os
import socket
import subprocess
import sys
import time

from tests.support.telemetry import parse_lines

COMMAND = [sys.executable, "-m", "driftline"]


def driftline(*args, status=0, env=None, stdin=None):
    done = subprocess.run(
        [*COMMAND, *map(str, args)], capture_output=True, text=True, input=stdin, env=os.environ | (env or {})
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def detect(path, *options):
    """(assignments, events)"""
    events = path.with_name("events.jsonl")
    assignments = parse_lines(driftline("detect", path, "--events", events, *options).stdout)
    return assignments, parse_lines(events.read_text())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, timeout_s=120.0):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
