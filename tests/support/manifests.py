"""The deployment files, as Kustomize and Compose render them."""

import json
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import yaml

from tests.support.programs import output_of

ROOT = Path(__file__).parents[2]


@cache
def kustomized(*components):
    """Objects by "Kind/name", with these components uncommented. The ConfigMap is under "ConfigMap/driftline"."""
    with tempfile.TemporaryDirectory() as folder:
        file = shutil.copytree(ROOT / "k8s", Path(folder, "k8s")) / "kustomization.yaml"
        for name in components:
            file.write_text(file.read_text().replace(f"# - components/{name}\n", f"- components/{name}\n"))
        objects = yaml.safe_load_all(output_of("kustomize", "build", file.parent))
    return {
        f"{each['kind']}/{'driftline' if each['kind'] == 'ConfigMap' else each['metadata']['name']}": each
        for each in objects
    }


def pod_templates(objects):
    """By the name of their one container."""
    specs = [each["spec"] for each in objects.values() if each["kind"] in ("Deployment", "CronJob")]
    templates = [(spec["jobTemplate"]["spec"] if "jobTemplate" in spec else spec)["template"] for spec in specs]
    return {template["spec"]["containers"][0]["name"]: template for template in templates}


def composed(**variables):
    """Services by name."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DRIFTLINE_")}
    options = "--env-file", os.devnull, "config", "--format", "json"
    return json.loads(output_of("docker-compose", *options, cwd=ROOT, env=environment | variables))["services"]
