"""Renders the chart. As a script, it prints the alert rules of a set of values for promtool."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

CHART = Path(__file__).resolve().parent.parent
ROOT = CHART.parent
SETS = sorted(path.stem for path in (CHART / "ci").glob("*.yaml"))


class Refused(Exception):
    """Holds Helm's message."""


def values_of(name):
    return yaml.safe_load((CHART / "ci" / f"{name}.yaml").read_text())


def render(name="defaults", overrides=None, release="thrice"):
    """The objects for the values in ci/NAME.yaml, hooks included."""
    command = ["helm", "template", release, CHART, "--namespace=agents"]
    command += [f"--values={CHART}/ci/{name}.yaml", "--values=-"]
    done = subprocess.run(
        command, input=json.dumps(overrides or {}), capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise Refused(done.stderr)
    return [found for found in yaml.safe_load_all(done.stdout) if found]


def of_kind(objects, *kinds):
    return [found for found in objects if found["kind"] in kinds]


def component(found):
    return found["metadata"]["labels"]["app.kubernetes.io/component"]


def by_component(objects, *kinds):
    return {component(found): found for found in of_kind(objects, *kinds)}


def pod(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    (only,) = pod(workload)["containers"]
    return only


def variables(workload):
    """Each variable's text, or else where it comes from."""
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container(workload)["env"]}


if __name__ == "__main__":
    (rules,) = of_kind(render(sys.argv[1]), "PrometheusRule")
    print(yaml.safe_dump(rules["spec"]))
