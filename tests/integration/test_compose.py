"""The Compose file, as `docker compose config` reads it."""

import re
import tomllib
from pathlib import Path

import pytest

from driftline.trial import jars
from tests.support.manifests import composed


@pytest.fixture(scope="module")
def services():
    return composed()


def test_it_needs_no_variable_and_holds_no_token(services):
    assert set(services) == {"kafka", "worker", "rebuild", "web", "telegraf"}
    assert services["web"]["environment"]["DRIFTLINE_TOKEN"] == ""


def test_ports_are_published_on_loopback_only(services):
    published = {(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", ())}

    assert published == {("kafka", "127.0.0.1"), ("web", "127.0.0.1")}


def test_all_but_kafka_run_read_only_with_no_capabilities(services):
    assert all(each["read_only"] and each["cap_drop"] == ["ALL"] for name, each in services.items() if name != "kafka")


def test_kafka_advertises_the_addresses_that_its_clients_use(services):
    advertised = re.findall(r"://([^,]+)", services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"])
    used = {each["environment"]["DRIFTLINE_BROKER"] for name, each in services.items() if name != "kafka"}

    assert set(advertised) == {f"localhost:{services['kafka']['ports'][0]['published']}", *used}


def test_kafka_is_the_version_that_the_tests_run(services):
    version = services["kafka"]["image"].removeprefix("apache/kafka:")

    assert f":kafka_2.13:{version} " in Path(jars.__file__).with_name("jars.txt").read_text()


def test_telegraf_writes_where_the_workers_read():
    services = composed(DRIFTLINE_INPUT="elsewhere")
    telegraf, worker = services["telegraf"], services["worker"]["environment"]
    [mount] = telegraf["volumes"]
    text = re.sub(r"\$\{(\w+)}", lambda name: telegraf["environment"][name[1]], Path(mount["source"]).read_text())

    [output] = tomllib.loads(text)["outputs"]["kafka"]

    assert mount["target"] in telegraf["entrypoint"]
    assert output["brokers"] == [worker["DRIFTLINE_BROKER"]]
    assert output["topic"] == worker["DRIFTLINE_INPUT"] == "elsewhere"
