"""TLS, logins and ACLs, on a real broker. Nobody but its administrator may create a topic."""

import json
from contextlib import closing

import pytest
import trustme

from tests.notify.helpers import Hook, start_notify
from tests.support.commands import driftline, until
from tests.support.deployment import Deployment
from tests.support.secured import PASSWORD, PLAIN_USER, add_scram_user, allow, secured_broker, write_identity
from tests.support.telemetry import fleet
from tests.web.support import serving

WORKER = "worker", "--input", "any"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("secured")) as running:
        yield running


@pytest.fixture
def deployment(secured, tmp_path):
    """The test watches as the administrator. Commands get their options from `log_in`."""
    with closing(Deployment(secured.plaintext, tmp_path)) as made:
        yield made
        assert not any(PASSWORD in process.log for process in made.workers)


def prepare(deployment, user, without=("", "", "")):
    """Does what `driftline topics` asks of an administrator, but for one (resource, end of its name, operation)."""
    needs = json.loads(deployment.run("topics", "--json", "--input", deployment.input, "--partitions", 3).stdout)
    deployment.create()
    for topic in needs["topics"]:
        deployment.create(topic["name"], topic["partitions"], **topic["settings"])
    for acl in needs["acls"]:
        if without[:2] == (acl["resource"], acl["name"].removeprefix(deployment.name)):
            acl["operations"].remove(without[2])
    allow(deployment.admin, user, needs["acls"])


@pytest.fixture
def log_in(secured, deployment, tmp_path):
    def log_in(method, **changes):
        user = PLAIN_USER if method == "PLAIN" else deployment.name
        if method == "mutual TLS":
            write_identity(secured.authority, user, tmp_path / "cert.pem", tmp_path / "key.pem")
            options = [secured.mutual_tls, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"]
        else:
            if method != "PLAIN":
                add_scram_user(deployment.admin, user, method)
            (tmp_path / "password").write_text(f"{PASSWORD}\n")
            options = [secured.sasl_ssl, "--sasl-mechanism", method, "--sasl-user", user]
            options += ["--sasl-password-file", tmp_path / "password"]
        prepare(deployment, user, **changes)
        deployment.options = [*map(str, ["--broker", *options, "--tls-ca", secured.ca_file, "--name", deployment.name])]

    return log_in


def test_every_command_works_over_sasl_ssl_with_only_the_printed_acls(deployment, log_in, tmp_path):
    def run(*args):
        done = deployment.run(*args)
        assert PASSWORD not in done.stdout + done.stderr
        return done.stdout + done.stderr

    log_in("SCRAM-SHA-512")
    rows = fleet(hosts=3, steps=815)  # ends with an incident open on each host
    worker = deployment.start_worker("--key", "host", "--json-logs")
    deployment.send(rows)
    assert len(deployment.assignments(len(rows))) == len(rows)
    incident = deployment.events(1)[0]["incident"]

    with Hook() as hook, serving(deployment) as site:
        notify = start_notify(deployment, tmp_path, "--webhook", hook.url)
        assert incident in run("tail", "--no-follow")
        assert "Marked as real" in run("feedback", incident, "real")
        assert "Muted" in run("mute", "host=web-9")
        assert "version 1 is in use" in run("rebuild")
        assert "in use" in run("models", "list")
        assert "Exported 3 streams" in run("state", "export", tmp_path / "state")
        assert site.rows(1)
        assert site.api("stream", {"stream": "web-0"})
        site.api("feedback", {"incident": incident, "real": True})
        assert until(lambda: site.api("fleet"))
        until(lambda: hook.bodies)
        notify.stop()
    worker.stop()  # which writes a checkpoint, and cuts `features` below it

    assert {json.loads(line)["level"] for line in worker.log.splitlines()} == {"info"}
    assert "warning" not in notify.log


@pytest.mark.parametrize("method", ["mutual TLS", "PLAIN", "SCRAM-SHA-256"])
def test_a_worker_scores_with_each_other_way_to_log_in(deployment, log_in, method):
    log_in(method)
    deployment.send(fleet(hosts=2, steps=5))

    deployment.start_worker("--key", "host")

    assert len(deployment.assignments(10)) == 10


@pytest.mark.parametrize(
    "acl",
    [
        ("topic", "-input", "Read"),
        ("topic", ".", "Write"),
        ("topic", ".", "DescribeConfigs"),
        ("group", "", "Read"),
        ("transactional-id", ".", "Write"),
    ],
    ids=" ".join,
)
def test_a_missing_acl_ends_the_worker_with_one_line(deployment, log_in, acl):
    log_in("SCRAM-SHA-512", without=acl)
    deployment.send(fleet(hosts=2, steps=5))

    worker = deployment.start_worker("--key", "host")

    assert worker.wait(timeout=60) == 1
    [line] = [line for line in worker.log.splitlines() if not line[:2].isdigit()]  # logs begin with the time
    assert line.startswith("driftline: Kafka does not allow") and "`driftline topics`" in line
    assert f"{acl[0].replace('-', ' ')} {deployment.name}{acl[1]}" in line


def test_a_worker_that_may_not_create_its_topics_says_so(secured, deployment):
    acls = json.loads(deployment.run("topics", "--json").stdout)["acls"]
    allow(deployment.admin, PLAIN_USER, acls)
    options = "--name", deployment.name, "--tls-ca", secured.ca_file, "--sasl-user", PLAIN_USER

    line = refusal("--broker", secured.sasl_ssl, *options, command=WORKER)

    assert f"to create the topic {deployment.name}.features" in line


def refusal(*options, password=PASSWORD, command=("tail", "--no-follow")):
    done = driftline(*command, *options, status=1, env={"DRIFTLINE_SASL_PASSWORD": password})
    [line] = done.stderr.splitlines()
    assert not password or password not in line
    return line


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_gives_one_line(secured, deployment, mechanism):
    add_scram_user(deployment.admin, PLAIN_USER, "SCRAM-SHA-512")
    options = "--tls-ca", secured.ca_file, "--sasl-user", PLAIN_USER, "--sasl-mechanism", mechanism

    line = refusal("--broker", secured.sasl_ssl, *options, password="hunter2", command=WORKER)

    assert f"refused the login of {PLAIN_USER}" in line


def test_a_broker_with_an_untrusted_certificate_is_refused(secured, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")

    line = refusal("--broker", secured.sasl_ssl, "--tls-ca", tmp_path / "other.pem", "--sasl-user", PLAIN_USER)

    assert "is not trusted" in line and "--tls-ca" in line


def test_a_certificate_for_another_host_is_refused(secured):
    address = secured.sasl_ssl.replace("127.0.0.1", "localhost")

    assert "not valid for 'localhost'" in refusal("--broker", address, "--tls-ca", secured.ca_file, "--sasl-user", "x")


def test_a_client_certificate_that_the_broker_does_not_trust_gives_one_line(secured, tmp_path):
    write_identity(trustme.CA(), "stranger", tmp_path / "both.pem")
    options = "--tls-ca", secured.ca_file, "--tls-cert", tmp_path / "both.pem"

    assert "--tls-cert" in refusal("--broker", secured.mutual_tls, *options, password="")


def test_options_that_do_not_match_the_listener_are_named(secured):
    assert "--tls" in refusal("--broker", secured.sasl_ssl, password="")
    assert "--sasl-user" in refusal("--broker", secured.sasl_ssl, "--tls-ca", secured.ca_file, password="")
    assert "--tls" in refusal("--broker", secured.plaintext, "--tls", password="")
    assert "does not use SASL" in refusal("--broker", secured.plaintext, "--sasl-user", PLAIN_USER)


@pytest.mark.parametrize(
    ("option", "file", "said"),
    [
        ("--tls-ca", "empty.pem", "empty.pem holds no PEM certificate"),
        ("--tls-cert", "empty.pem", "empty.pem must hold a PEM certificate"),
        ("--tls-cert", "absent.pem", "absent.pem: No such file"),
        ("--tls-key", "empty.pem", "--tls-key needs --tls-cert"),
    ],
)
def test_unusable_tls_files_are_named(secured, tmp_path, option, file, said):
    (tmp_path / "empty.pem").touch()

    assert said in refusal("--broker", secured.mutual_tls, option, tmp_path / file, password="")
