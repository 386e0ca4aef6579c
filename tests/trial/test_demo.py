import os
import signal
import subprocess

import psutil

from tests.support.commands import COMMAND


def start_demo(tmp_path):
    return psutil.Popen(
        [*COMMAND, "demo"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    )


def read_until(demo, text):
    lines = []
    for line in demo.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError("".join(lines))


def test_with_no_terminal_the_demo_shows_its_incidents_and_ends_by_itself(tmp_path):
    demo = start_demo(tmp_path)
    shown = read_until(demo, "CPU spike")
    children = demo.children(recursive=True)
    shown += demo.stdout.read()

    assert demo.wait() == 0, shown
    for expected in (
        "The page is at http://127.0.0.1:",
        "opened  db-3  disk.await is",
        "opened  web-5  no records",
        "fleet: version 1 is in use",
        "opened  web-9  unlike the fleet: memory.percent",
        '"model":1',
    ):
        assert expected in shown
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert not list(tmp_path.iterdir())


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    demo = start_demo(tmp_path)
    read_until(demo, "are being scored")
    children = demo.children(recursive=True)
    os.killpg(demo.pid, signal.SIGINT)

    assert "Traceback" not in demo.stdout.read()
    assert demo.wait() == 0
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert not list(tmp_path.iterdir())
