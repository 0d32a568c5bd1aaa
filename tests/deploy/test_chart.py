"""The chart's optional objects."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.project import PROJECT
from tiphys.controller.observability import metrics

pytestmark = pytest.mark.skipif(not shutil.which("helm"), reason="needs Helm")

MONITORING = "monitoring.serviceMonitor=true,monitoring.alerts=true,monitoring.dashboard=true"


def rendered(*values):
    flags = [f"--set={each}" for each in values]
    command = ["helm", "template", "tiphys", PROJECT / "deploy/helm/tiphys", "-n", "argo", *flags]
    objects = filter(None, yaml.safe_load_all(subprocess.check_output(command)))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def test_the_monitor_finds_the_metrics_where_the_settings_put_them():
    settings = "config.metricsConfig.secure=true,config.metricsConfig.path=/m"
    objects = rendered(MONITORING, settings, "monitoring.labels.release=prometheus")
    monitor = objects["ServiceMonitor", "tiphys-controller"]
    service = objects["Service", "tiphys-controller-metrics"]
    [endpoint] = monitor["spec"]["endpoints"]
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert (endpoint["scheme"], endpoint["path"]) == ("https", "/m")
    assert monitor["metadata"]["labels"]["release"] == "prometheus"


def test_alerts_and_panels_name_metrics_that_the_controller_has():
    objects = rendered(MONITORING)
    [group] = objects["PrometheusRule", "tiphys-controller"]["spec"]["groups"]
    dashboard = json.loads(
        objects["ConfigMap", "tiphys-controller-dashboard"]["data"]["tiphys.json"]
    )
    alerts = [rule["expr"] for rule in group["rules"]]
    panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    named = set(re.findall(r"argo_workflows_(\w+)", " ".join(alerts + panels)))
    known = {*metrics.COUNTERS, *metrics.GAUGES, *(f"{n}_bucket" for n in metrics.HISTOGRAMS)}
    assert named
    assert named <= known
    assert all('job="tiphys-controller-metrics"' in each for each in alerts)


def test_each_policy_opens_one_port_of_its_pods():
    peer = "networkPolicy.serverFrom[0].ipBlock.cidr=10.0.0.0/8"
    objects = rendered("networkPolicy.enabled=true", peer, "server.replicas=2")
    allowed = {
        "tiphys-controller": {"ports": [{"port": "metrics"}]},
        "tiphys-server": {
            "ports": [{"port": "web"}],
            "from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}],
        },
    }
    for name, rule in allowed.items():
        policy, deployment = (
            objects[kind, name]["spec"] for kind in ("NetworkPolicy", "Deployment")
        )
        assert (policy["podSelector"], policy["ingress"]) == (deployment["selector"], [rule])
        assert objects["PodDisruptionBudget", name]["spec"]["selector"] == deployment["selector"]


def test_no_pod_names_a_user_so_that_openshift_can_assign_one():
    plain = (PROJECT / f"deploy/base/{name}.yaml" for name in ("controller", "server"))
    objects = [each for path in plain for each in yaml.safe_load_all(path.read_text())]
    objects += rendered().values()
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"]
    assert len(pods) == 4
    for pod in pods:
        assert pod["securityContext"]["runAsNonRoot"]
        for part in (pod, *pod["containers"]):
            assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(part["securityContext"])
