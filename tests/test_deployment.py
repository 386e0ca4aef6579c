"""The Dockerfile agrees with the project and the manifests. tests/integration runs what it describes."""

import json
from pathlib import Path

import yaml

from tests.support.image import PROJECT, ROOT, instructions

KUSTOMIZATION = yaml.safe_load((ROOT / "k8s/kustomization.yaml").read_text())


def test_the_image_is_given_all_that_the_wheel_is_built_from():
    copies = [line.split() for line in instructions("COPY") if not line.startswith("--from")]
    copied = {source for *sources, _ in copies for source in sources}
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", PROJECT["project"]["readme"], *(Path(each).parts[0] for each in packages)}

    assert needed <= copied
    assert all((ROOT / source).exists() for source in copied)
    assert {f"!{source}" for source in copied} <= set((ROOT / ".dockerignore").read_text().split())


def test_kubernetes_runs_this_version_of_the_command():
    [image] = KUSTOMIZATION["images"]

    assert json.loads(*instructions("ENTRYPOINT"))[-1] in PROJECT["project"]["scripts"]
    assert image["newTag"] == PROJECT["project"]["version"]


def test_every_pod_runs_as_the_images_user():
    [user] = instructions("USER")
    uid, gid = user.split(":")

    for manifest in KUSTOMIZATION["resources"]:
        text = (ROOT / "k8s" / manifest).read_text()
        assert f"runAsUser: {uid}\n" in text and f"runAsGroup: {gid}\n" in text


def test_kustomize_lists_every_manifest():
    manifests = {path.name for path in (ROOT / "k8s").glob("*.yaml")} - {"kustomization.yaml"}

    assert set(KUSTOMIZATION["resources"]) == manifests
