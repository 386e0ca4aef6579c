"""promtool's verdict on a worker's metrics, the alert rules and the dashboard."""

import json
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import free_port
from tests.support.manifests import ROOT
from tests.support.programs import output_of
from tests.support.telemetry import fleet

RULES_FILE = ROOT / "monitoring/alerts.yaml"
RULES = [rule for group in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((ROOT / "monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]

# Two hours of one worker, in promtool's notation: start+step x minutes.
HEALTHY = {
    "up": "1x120",
    "driftline_messages_total": "0+6000x120",
    "driftline_records_total": "0+6000x120",
    "driftline_dead_letters_total": "0+6x120",
    "driftline_lost_messages_total": "0x120",
    "driftline_records_past_cap_total": "0x120",
    "driftline_input_lag_messages": "10+1x120",
    "driftline_restore_progress_ratio": "1x120",
    'driftline_restarts_total{stage="scoring"}': "0x80 12x39",
    'driftline_model_age_seconds{family="cpu"}': "0+60x120",
    'driftline_latency_seconds_bucket{le="10.0"}': "0+100x120",
    'driftline_latency_seconds_bucket{le="60.0"}': "0+100x120",
    'driftline_latency_seconds_bucket{le="+Inf"}': "0+100x120",
}
IDLE = {f"driftline_{name}_total": "0x120" for name in ("messages", "records", "dead_letters")}
CASES = {
    "healthy": ({}, None),
    "no input": (IDLE | {"driftline_input_lag_messages": "0x120"}, None),
    "catching up": ({"driftline_input_lag_messages": "9000000-6000x120"}, None),
    "a short restore": ({"driftline_restore_progress_ratio": "1x110 0+0.05x9"}, None),
    "an old loss": ({"driftline_lost_messages_total": "5x120"}, None),
    "no answer": ({"up": "1x100 0x19"}, "Down"),
    "no target": ({"up": "1x100"}, "Down"),
    "stuck": (IDLE | {"driftline_input_lag_messages": "10x120"}, "Stalled"),
    "growing lag": ({"driftline_input_lag_messages": "0+1000x120"}, "FallingBehind"),
    "slow commits": ({'driftline_latency_seconds_bucket{le="10.0"}': "0+90x120"}, "Slow"),
    "a long restore": ({"driftline_restore_progress_ratio": "0+0.001x120"}, "RestoreSlow"),
    "restarts": ({'driftline_restarts_total{stage="scoring"}': "0+10x120"}, "Restarting"),
    "a loss": ({"driftline_lost_messages_total": "0x100 5x19"}, "InputLost"),
    "a loss before the first scrape": ({"driftline_lost_messages_total": "_x100 5x20"}, "InputLost"),
    "bad input": ({"driftline_dead_letters_total": "0+300x120"}, "DeadLetters"),
    "too many streams": ({"driftline_records_past_cap_total": "0+1x120"}, "StreamsPastCap"),
    "no rebuild": ({'driftline_model_age_seconds{family="cpu"}': "700000+60x120"}, "ModelOld"),
}


def test_promtool_accepts_the_rules():
    assert f"{len(RULES)} rules found" in output_of("promtool", "check", "rules", "--lint-fatal", RULES_FILE)


def test_every_rule_has_a_case():
    assert {rule["alert"] for rule in RULES} == {f"Driftline{alert}" for _, alert in CASES.values() if alert}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_fires_its_own_alert_and_no_other(case, tmp_path):
    changes, alert = CASES[case]
    series = []
    for selector, values in (HEALTHY | changes).items():
        name, _, labels = selector.rstrip("}").partition("{")
        series.append({"series": f'{name}{{job="driftline", instance="a", {labels}}}', "values": values})
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "2h",
        "exp_samples": [{"labels": f'{{alertname="Driftline{alert}"}}', "value": 1}] if alert else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": [test]}))

    assert "SUCCESS" in output_of("promtool", "test", "rules", tmp_path / "test.yaml")


def test_the_dashboards_queries_are_promql(tmp_path):
    rules = [{"record": "query", "expr": query.replace("$__rate_interval", "1m")} for query in QUERIES]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))

    assert "SUCCESS" in output_of("promtool", "check", "rules", "--lint=none", tmp_path / "rules.yaml")


def test_promtool_accepts_a_workers_metrics_and_they_are_those_that_are_queried_and_documented(deployment):
    rows = fleet(hosts=2)
    deployment.create()
    deployment.send(rows)
    worker = deployment.start_worker("--key", "host", "--health-port", free_port())
    deployment.assignments(len(rows))

    status, text = worker.get("/metrics")

    assert status == 200
    output_of("promtool", "check", "metrics", input=text)
    declared = set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))  # one with labels may have no sample yet
    sampled = {sample.name for family in text_string_to_metric_families(text) for sample in family.samples}
    for query in [*QUERIES, *(rule["expr"] for rule in RULES)]:
        names = re.findall(r"\b(?:up|[a-z]+_\w+)(?=\{)|driftline_\w+", query)
        assert names and set(names) <= {"up", *declared, *sampled}, query
    documented = set(re.findall(r"`(driftline_\w+)", (ROOT / "docs/metrics.md").read_text()))
    assert documented == {name for name in declared if name.startswith("driftline_")}
