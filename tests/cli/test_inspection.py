import json
import subprocess
import sys
import tomllib

import pytest

from tests.records.samples import as_file
from tests.support.commands import driftline


@pytest.fixture
def hosts(tmp_path):
    rows = (f"{1_767_225_600 + 60 * n},web-{n % 2},{n * 37 % 11},{n * n},r{n}x,4711" for n in range(100))
    path = tmp_path / "hosts.csv"
    path.write_text("\n".join(['time,host,"load ""5""",sent,request,pid', *rows, "soon,web-0,1,1,r,1"]))
    return path


def uses(output):
    table = output.split("\n\n")[1].splitlines()
    start, end = table[0].index("Use"), table[0].index("Why")
    assert all(line[end:].strip() for line in table)
    return {line[:start].strip(): line[start:end].strip() for line in table[1:]}


def test_inspect_says_what_becomes_of_each_field_and_row(hosts):
    output = driftline("inspect", hosts, "--key", "host").stdout
    assert uses(output) == {
        **{"host": "key", "time": "time", 'load "5"': "number", "sent": "rate"},
        **{"request": "left out", "pid": "left out"},
    }
    assert "2 streams:\n       50  web-0\n       50  web-1\n" in output
    assert "1  like line 102: the time 'soon'" in output


def test_the_settings_that_inspect_prints_give_the_same_findings(hosts, tmp_path):
    options = ["--key", "host", "--ignore", 'load "5"', "--date-order", "day-first"]
    config = tmp_path / "driftline.toml"
    config.write_text(driftline("inspect", hosts, "--settings", *options).stdout)
    assert driftline("inspect", hosts, "--config", config).stdout == driftline("inspect", hosts, *options).stdout


def test_inspect_suggests_a_key_and_names_a_format(hosts):
    assert '# key = ["host"]' in driftline("inspect", hosts).stdout
    settings = driftline("inspect", "-", "--settings", stdin=as_file("zeek").decode()).stdout
    assert tomllib.loads(settings) == {"format": "zeek"}


def test_inspect_says_why_it_has_nothing_to_show(hosts):
    assert "give a FILE, or a topic" in driftline("inspect", status=2).stderr
    assert "its fields are: time, host," in driftline("inspect", hosts, "--key", "hots", status=1).stderr
    assert (
        "line 1: not zeek" in driftline("inspect", "-", "--format", "zeek", stdin=json.dumps({"a": 1}), status=1).stderr
    )


def test_the_package_loads_the_producer_only_when_it_is_used():
    code = "import sys, driftline; assert 'numpy' not in sys.modules; print(driftline.Producer.__name__)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "Producer\n"
