"""The Dockerfile, the Compose file and the Kubernetes manifests agree. No container engine is needed."""

import json
import re
import tomllib
from pathlib import Path

import yaml

from driftline.trial import jars

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
KUSTOMIZATION = yaml.safe_load((ROOT / "k8s/kustomization.yaml").read_text())
POD = yaml.safe_load((ROOT / "k8s/worker.yaml").read_text())["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]


def instructions(name):
    return re.findall(rf"^{name} (.+)", DOCKERFILE, re.MULTILINE)


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    copies = [line.split() for line in instructions("COPY") if not line.startswith("--from")]
    copied = {source for *sources, _ in copies for source in sources}
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", PROJECT["project"]["readme"], *(Path(each).parts[0] for each in packages)}

    assert needed <= copied
    assert all((ROOT / source).exists() for source in copied)
    assert {f"!{source}" for source in copied} <= set((ROOT / ".dockerignore").read_text().split())


def test_compose_and_kubernetes_run_this_version_of_the_worker():
    [entrypoint] = json.loads(*instructions("ENTRYPOINT"))
    [image] = KUSTOMIZATION["images"]

    assert entrypoint in PROJECT["project"]["scripts"]
    assert SERVICES["worker"]["command"] == CONTAINER["args"] == ["worker"]
    assert SERVICES["worker"]["image"] == f"{CONTAINER['image']}:{PROJECT['project']['version']}"
    assert SERVICES["worker"]["image"] == f"{image['name']}:{image['newTag']}"


def test_the_pod_runs_as_the_images_user_within_the_restricted_level():
    pod, container = POD["securityContext"], CONTAINER["securityContext"]

    assert instructions("USER") == [f"{pod['runAsUser']}:{pod['runAsGroup']}"]
    assert pod["runAsNonRoot"] and pod["runAsUser"] != 0
    assert pod["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["allowPrivilegeEscalation"] is False
    assert container["capabilities"] == {"drop": ["ALL"]}


def test_the_kernel_cache_is_writable_under_a_read_only_root():
    cache = Path(re.search(r"NUMBA_CACHE_DIR=(\S+)", DOCKERFILE)[1])

    assert any(cache.is_relative_to(mount) for mount in SERVICES["worker"]["tmpfs"])
    assert any(cache.is_relative_to(mount["mountPath"]) for mount in CONTAINER["volumeMounts"])


def test_the_pod_gets_every_setting_that_compose_gives():
    [settings] = KUSTOMIZATION["configMapGenerator"]

    assert CONTAINER["envFrom"] == [{"configMapRef": {"name": settings["name"]}}]
    assert set(SERVICES["worker"]["environment"]) <= {each.split("=")[0] for each in settings["literals"]}


def test_kustomize_lists_every_manifest():
    manifests = {path.name for path in (ROOT / "k8s").glob("*.yaml")} - {"kustomization.yaml"}

    assert set(KUSTOMIZATION["resources"]) == manifests


def test_composes_kafka_advertises_the_addresses_that_its_clients_use():
    advertised = re.findall(r"://([^,]+)", SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"])

    assert set(advertised) == {"localhost:9092", SERVICES["worker"]["environment"]["DRIFTLINE_BROKER"]}
    assert SERVICES["kafka"]["ports"] == ["127.0.0.1:9092:9092"]


def test_compose_runs_the_kafka_version_that_the_tests_do():
    version = SERVICES["kafka"]["image"].removeprefix("apache/kafka:")

    assert f":kafka_2.13:{version} " in Path(jars.__file__).with_name("jars.txt").read_text()
