import json
import os
import pty
import socket
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from tests.scoring.test_fleet import shifted
from tests.support.commands import COMMAND, detect, driftline
from tests.support.telemetry import fleet, parse_lines, write_lines


@pytest.fixture
def path(tmp_path):
    return write_lines(tmp_path / "fleet.jsonl", fleet(hosts=2, steps=480))


def test_detect_prints_only_assignments_in_input_order_and_sums_up(path):
    done = driftline("detect", "-", "--key", "host", stdin=path.read_text())
    assignments = parse_lines(done.stdout)

    assert [(a["stream"], a["time"]) for a in assignments] == [
        (r["host"], r["time"]) for r in parse_lines(path.read_text())
    ]
    assert list(assignments[0]) == ["stream", "time", "cluster", "score", "anomaly", "incident", "partition", "offset"]
    assert "960 records of 2 streams" in done.stderr
    assert "2 incidents" in done.stderr


def test_detect_draws_a_progress_bar_on_a_terminal(path):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "detect", path, "--output", os.devnull]
    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    assert "100%" in os.read(ours, 1 << 16).decode()


def test_a_bad_row_is_named_and_the_rest_are_scored(path):
    path.write_text(path.read_text() + "{oops\n" + '{"time": 2e9, "host": "web-0", "m0": 1}\n')
    done = driftline("detect", path, status=3)
    assert "line 961" in done.stderr
    assert len(done.stdout.splitlines()) == 961


def test_an_option_beats_a_variable_which_beats_the_file(path, tmp_path):
    config = tmp_path / "driftline.toml"
    config.write_text('input = "for other commands"\nkey = "m0"\n[detect]\nkey = "host"\nhalf_life = "1h"\n')

    def first_stream(*options, **env):
        return parse_lines(driftline("detect", path, *options, env={"DRIFTLINE_CONFIG": str(config), **env}).stdout)[0][
            "stream"
        ]

    assert first_stream() == "web-0"
    assert first_stream(DRIFTLINE_KEY="time").startswith("1767225600")
    assert first_stream("--key", "host", DRIFTLINE_KEY="time") == "web-0"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("detect missing.csv", "missing.csv"),
        ("detect FILE --frobnicate", "--frobnicate"),
        ("detect FILE --clusters 0", "--clusters"),
        ("detect FILE --half-life soon", "'soon' is not a positive duration"),
        ("detect FILE --false-incidents nan", "positive number"),
        ("detect FILE --timezone Mars/Olympus", "Mars/Olympus"),
        ("detect FILE --rule m0:sideways", "not a rule"),
        ("detect FILE --key hots", "host"),
        ("detect FILE --output FILE", "given twice"),
        ("detect FILE --output /nowhere/out", "/nowhere/out"),
        ("detect FILE --model FILE", "fleet.jsonl"),
        ("detect FILE --config FILE", "not TOML"),
        ("classify FILE --model missing", "missing"),
        ("worker", "--input"),
        ("worker --input a/b", "cannot name a topic"),
        ("worker --input t --broker CLOSED", "no Kafka broker answers"),
        ("replay FILE --input t --broker CLOSED", "no Kafka broker answers"),
        ("tail --broker 127.0.0.1:port", "no Kafka broker answers"),
        ("rebuild --broker MUTE", "no Kafka broker answers"),
        ("mute", "or else --all"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(path, arguments, cause):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as mute:
        closed.bind(("127.0.0.1", 0))
        words = {
            "FILE": path,
            "CLOSED": f"127.0.0.1:{closed.getsockname()[1]}",
            "MUTE": f"127.0.0.1:{mute.getsockname()[1]}",
        }
        command = [*COMMAND, *(words.get(word, word) for word in arguments.split())]
        done = subprocess.run(command, capture_output=True, text=True)

    [line] = done.stderr.splitlines()
    assert done.returncode
    assert cause in line
    assert not done.stdout
    assert path.stat().st_size


def test_a_mistyped_setting_is_refused(path, tmp_path):
    (tmp_path / "c.toml").write_text('keys = "host"')
    assert "'keys' is not a setting" in driftline("detect", path, "--config", tmp_path / "c.toml", status=1).stderr


def test_names_cannot_steer_the_terminal(tmp_path):
    path = write_lines(tmp_path / "f.jsonl", fleet(hosts=1, prefix="\x1b[2J\n"))
    assert "\\x1b[2J\\n-0" in driftline("detect", path, "--key", "host").stderr


def test_help_loads_no_heavy_library():
    code = "import sys, driftline.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "faust", "aiokafka", "rich"} & set(loaded)


def test_a_few_labels_name_the_modes_of_a_trained_model(tmp_path):
    rows = fleet(hosts=1, faults=False) + shifted(fleet(hosts=1, faults=False, seed=1), m1=30)
    labelled = [row | {"mode": ("idle", "busy")[i // 400] if i % 100 == 0 else ""} for i, row in enumerate(rows)]
    model, new = tmp_path / "model", write_lines(tmp_path / "new.jsonl", [rows[1], rows[401], rows[1] | {"m2": 99}])
    driftline(
        "train", write_lines(tmp_path / "old.jsonl", labelled), "--label", "mode", "--key", "host", "--output", model
    )

    idle, busy, odd = parse_lines(driftline("classify", new, "--model", model).stdout)
    assert (idle["label"], idle["novel"], busy["label"], odd["novel"]) == ("idle", False, "busy", True)
    assert [a["path"] for a in detect(new, "--model", model)[0]] == [idle["path"], busy["path"], odd["path"]]
    assert "m1" in driftline("models", "show", model).stdout
    shouted = write_lines(tmp_path / "shouted.jsonl", [{name.upper(): value for name, value in rows[401].items()}])
    assert parse_lines(driftline("classify", shouted, "--model", model).stdout) == [busy]
    assert detect(shouted, "--model", model)[0][0]["path"] == busy["path"]
    partial = write_lines(tmp_path / "partial.jsonl", [{name: rows[1][name] for name in rows[1].keys() - {"m1"}}])
    assert "count as missing: m1" in driftline("classify", partial, "--model", model).stderr
    other = write_lines(tmp_path / "other.jsonl", [{"x": 1}])
    assert "none of the model's features" in driftline("classify", other, "--model", model, status=1).stderr


def test_evaluate_counts_caught_missed_and_false(tmp_path):
    rows = fleet(hosts=2, steps=480)  # faults begin at step 300 of web-0, and 301 of web-1
    truth = np.zeros((480, 2), int)
    truth[298:310, 0] = truth[200:205, 1] = 1
    path = write_lines(
        tmp_path / "f.jsonl", [row | {"bad": int(t)} for row, t in zip(rows, truth.ravel(), strict=True)]
    )

    figures = json.loads(driftline("evaluate", path, "--truth", "bad", "--key", "host", "--json").stdout)
    scores = [-1 if a["score"] is None else a["score"] for a in detect(path, "--key", "host", "--ignore", "bad")[0]]
    assert figures == {
        "records": 960,
        "average_precision": pytest.approx(average_precision_score(truth.ravel(), scores)),
        "caught": 1,
        "missed": 1,
        "false_incidents": 1,
        "incident_f1": 0.5,
        "median_delay_records": 2,
    }


def test_evaluate_knows_spellings_of_normal_and_refuses_a_truth_with_none(tmp_path):
    def evaluate(*labels, status=0):
        rows = [{"load": 1, "class": label} for label in labels]
        return driftline(
            "evaluate", write_lines(tmp_path / "f.jsonl", rows), "--truth", "class", "--json", status=status
        )

    assert json.loads(evaluate("Normal.", "ｎｏ", "OK", None).stdout)["missed"] == 0
    assert "every record as a fault" in evaluate("healthy", "broken", status=1).stderr
