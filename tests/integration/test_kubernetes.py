"""The manifests, as Kustomize builds them and a real API server judges them."""

import copy
import uuid
from pathlib import PurePath

import pytest

from driftline.kafka.topics import DEFAULT_PARTITIONS, needs
from driftline.settings import Connection
from tests.support.apiserver import api_server
from tests.support.manifests import ROOT, kustomized, pod_templates

COMPONENTS = tuple(sorted(path.name for path in (ROOT / "k8s/components").iterdir()))
OPERATORS = ("kafka.strimzi.io/v1", "keda.sh/v1alpha1", "monitoring.coreos.com/v1")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture
def apply(server):
    """Into a new namespace that enforces `restricted`."""
    name = uuid.uuid4().hex
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    server.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    server.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}, name)
    return lambda manifest: server.apply(manifest, name)


def pod(name, template):
    """The level is enforced only on pods, and no controller runs here to make them."""
    metadata = template["metadata"] | {"name": name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": copy.deepcopy(template["spec"])}


def selected(labels, objects):
    templates = pod_templates(objects).items()
    return [name for name, template in templates if labels.items() <= template["metadata"]["labels"].items()]


@pytest.mark.parametrize("components", [(), COMPONENTS], ids=["plain", "with every component"])
def test_a_restricted_namespace_admits_the_objects_and_their_pods_without_a_warning(apply, components):
    objects = kustomized(*components)
    pods = [pod(name, template) for name, template in pod_templates(objects).items()]

    assert {each["metadata"]["name"] for each in pods} == {"worker", "rebuild", "web", "notify"}
    for manifest in [*objects.values(), *pods]:
        if manifest["apiVersion"] not in OPERATORS:
            answer = apply(manifest)
            assert (answer.status, answer.warning) == (201, None), answer.text


def test_that_namespace_refuses_a_pod_that_may_gain_privileges(apply):
    bad = pod("bad", pod_templates(kustomized())["worker"])
    bad["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True

    answer = apply(bad)

    assert answer.status == 403 and "violates PodSecurity" in answer.text


def test_the_server_refuses_a_misspelt_field(apply):
    bad = pod("bad", pod_templates(kustomized())["worker"])
    bad["spec"]["enableServiceLink"] = False

    answer = apply(bad)

    assert answer.status >= 400 and "enableServiceLink:" in answer.text


def test_every_pod_has_a_read_only_root_a_memory_limit_and_no_variables_from_services():
    for template in pod_templates(kustomized()).values():
        [container] = template["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"]["memory"]
        assert template["spec"]["enableServiceLinks"] is False


def test_selectors_pick_the_pods_and_ports_that_they_are_for():
    objects = kustomized("podmonitor")
    budget, monitor = (objects[f"{kind}/driftline-worker"]["spec"] for kind in ("PodDisruptionBudget", "PodMonitor"))
    service, templates = objects["Service/driftline-web"]["spec"], pod_templates(objects)
    worker, web = (templates[name]["spec"]["containers"][0] for name in ("worker", "web"))

    assert selected(budget["selector"]["matchLabels"], objects) == ["worker"]
    assert selected(monitor["selector"]["matchLabels"], objects) == ["worker"]
    assert selected(service["selector"], objects) == ["web"]
    assert monitor["podMetricsEndpoints"][0]["port"] == worker["ports"][0]["name"]
    assert service["ports"][0]["targetPort"] == web["ports"][0]["name"]
    assert templates["worker"]["metadata"]["labels"][monitor["jobLabel"]] == "driftline"


def test_strimzi_makes_the_topics_and_acls_that_driftline_topics_prints():
    objects = kustomized("strimzi")
    settings = objects["ConfigMap/driftline"]["data"]
    needed = needs(Connection(name=settings["DRIFTLINE_NAME"]), [settings["DRIFTLINE_INPUT"]], None)
    spelt = {"transactional-id": "transactionalId", "prefixed": "prefix"}

    assert {name: each["spec"] for name, each in objects.items() if each["kind"] == "KafkaTopic"} == {
        f"KafkaTopic/{topic['name']}": {
            "partitions": topic["partitions"],
            "config": {name: str(value) for name, value in topic["settings"].items()},
        }
        for topic in needed["topics"]
    }
    assert [
        (acl["resource"]["type"], acl["resource"]["name"], acl["resource"]["patternType"], acl["operations"])
        for acl in objects["KafkaUser/driftline"]["spec"]["authorization"]["acls"]
    ] == [
        (*(spelt.get(acl[part], acl[part]) for part in ("resource", "name", "pattern")), acl["operations"])
        for acl in needed["acls"]
    ]
    assert all(
        "strimzi.io/cluster" in each["metadata"]["labels"] for name, each in objects.items() if name.startswith("Kafka")
    )


def test_with_strimzi_every_pod_has_the_certificates_that_its_settings_name():
    objects = kustomized("strimzi")
    named = {PurePath(path) for name, path in objects["ConfigMap/driftline"]["data"].items() if "_TLS_" in name}

    for template in pod_templates(objects).values():
        [volume] = [each for each in template["spec"]["volumes"] if each["name"] == "tls"]
        [mount] = [each for each in template["spec"]["containers"][0]["volumeMounts"] if each["name"] == "tls"]
        items = [item for source in volume["projected"]["sources"] for item in source["secret"]["items"]]
        assert {PurePath(mount["mountPath"], item["path"]) for item in items} == named


def test_keda_scales_the_workers_from_one_to_the_partition_count():
    objects = kustomized(*COMPONENTS)
    scaler = objects["ScaledObject/driftline-worker"]["spec"]
    [trigger] = scaler["triggers"]

    assert (scaler["minReplicaCount"], scaler["maxReplicaCount"]) == (1, DEFAULT_PARTITIONS)
    assert "replicas" not in objects[f"Deployment/{scaler['scaleTargetRef']['name']}"]["spec"]
    assert f"TriggerAuthentication/{trigger['authenticationRef']['name']}" in objects
    variables = {value for name, value in trigger["metadata"].items() if name.endswith("FromEnv")}
    assert variables <= objects["ConfigMap/driftline"]["data"].keys()
