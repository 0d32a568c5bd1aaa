import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.lab.replicas import total
from tests.support.simulator.workflows import fan_out, simulated
from tiphys.base.errors import PortError
from tiphys.controller.observability import registry as metrics_registry
from tiphys.controller.observability.metrics import Metrics
from tiphys.controller.observability.otlp_metrics import Producer
from tiphys.controller.observability.settings import read_metrics_settings
from tiphys.ports.listener import MetricSample
from tiphys.ports.store import Change
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node

META = ObjectMeta(name="w", namespace="ns", uid="1")


@pytest.fixture
def now():
    return [1000]


@pytest.fixture
def metrics(now):
    metrics = Metrics(clock=lambda: now[0])
    metrics.set_leader(True)
    return metrics


def shown(metrics, start):
    text = metrics.render().decode()
    assert list(text_string_to_metric_families(text))
    lines = [line.removeprefix("argo_workflows_") for line in text.splitlines()]
    return sorted(line for line in lines if line.startswith(start))


def emit(metrics, kind, value=1, name="own", **fields):
    metrics.metric(META, MetricSample(name=name, help="a\nb", kind=kind, value=value, **fields))


def test_phases_are_counted_once_and_gauges_follow_live_work(metrics):
    workflow = Workflow(metadata=META)
    metrics.loaded(workflow)
    workflow.status.phase = "Running"
    workflow.status.nodes["a"] = Node(id="a", type="Pod", phase="Running")
    metrics.saved(workflow, ["a"])
    metrics.loaded(workflow)
    metrics.saved(workflow, ["a"])
    assert shown(metrics, "total_count") == ['total_count{namespace="ns",phase="Running"} 1']
    assert 'pods_gauge{phase="Running"} 1' in shown(metrics, "pods_gauge")
    assert 'workflow_condition{status="True",type="PodRunning"} 1' in shown(metrics, "workflow_c")
    metrics.left(META)
    assert all(line.endswith(" 0") for line in shown(metrics, ("pods_gauge", "workflow_c")))


def test_a_standby_shows_no_gauge_of_workflows(metrics):
    metrics.locks_changed("ns/Mutex/m", 1, 4)
    emit(metrics, "gauge")
    assert shown(metrics, "locks_pending") == [
        'locks_pending{lock_name="m",namespace="ns",storage="configmap",type="mutex"} 4'
    ]
    metrics.set_leader(False)
    assert shown(metrics, ("locks_p", "pods_gauge", "own", "is_leader")) == ["is_leader 0"]


def test_declared_metrics_keep_their_names_and_their_labels_stay_text(metrics):
    emit(metrics, "counter", 2, labels={"a": 'x"\\\ny'})
    emit(metrics, "counter", 3, labels={"a": ""})
    emit(metrics, "counter", 1)
    assert shown(metrics, "own") == ["own 4", 'own{a="x\\"\\\\\\ny"} 2']


def test_a_histogram_is_cumulative(metrics):
    for value in (1, 2, 9):
        emit(metrics, "histogram", value, buckets=[5, 1])
    assert shown(metrics, "own") == [
        'own_bucket{le="+Inf"} 3',
        'own_bucket{le="1"} 1',
        'own_bucket{le="5"} 2',
        "own_count 3",
        "own_sum 12",
    ]


def test_a_real_time_gauge_counts_until_its_workflow_leaves(metrics, now):
    emit(metrics, "gauge", since=990, is_real_time=True, name="own_running")
    emit(metrics, "gauge", since=990, is_real_time=True, name="own_ended")
    emit(metrics, "gauge", 11, is_real_time=True, name="own_ended")
    now[0] += 5
    assert shown(metrics, "own") == ["own_ended 11", "own_running 15"]
    metrics.left(META)
    assert shown(metrics, "own") == ["own_ended 11"]


def test_a_deleted_workflow_takes_only_its_own_real_time_gauges_with_it(metrics):
    emit(metrics, "gauge", 1, name="own_plain")
    emit(metrics, "gauge", 2, is_real_time=True, name="own_real_time")
    emit(metrics, "gauge", since=990, is_real_time=True, name="own_shared")
    later = MetricSample(name="own_shared", help="h", kind="gauge", is_real_time=True, since=997)
    metrics.metric(ObjectMeta(uid="2"), later)
    metrics.left(META)
    metrics.new_workflow_counts().see(Change(META, deleted=True))
    assert shown(metrics, "own") == ["own_plain 1", "own_shared 3"]


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "gauge"},
        {"kind": "counter", "value": -1},
        {"kind": "counter", "labels": {"a-b": "c"}},
        {"kind": "counter", "name": "own name"},
        {"kind": "gauge", "name": "is_leader", "value": 7},
    ],
)
def test_a_bad_sample_is_reported_and_spoils_nothing(metrics, caplog, fields):
    emit(metrics, "counter")
    emit(metrics, **fields)
    assert shown(metrics, ("own", "is_leader")) == ["is_leader 1", "own 1"]
    assert "Cannot emit the metric" in caplog.text


def test_series_are_bounded_in_number_and_age(metrics, now, monkeypatch):
    monkeypatch.setattr(metrics_registry, "MOST_SERIES", 2)
    for name in "abc":
        emit(metrics, "counter", labels={"n": name})
    assert shown(metrics, "own") == ['own{n="b"} 1', 'own{n="c"} 1']
    metrics.configure(read_metrics_settings({"metricsTTL": "1m"}))
    now[0] += 61
    assert shown(metrics, "own") == []


def test_the_series_that_goes_is_the_one_longest_unchanged(metrics, monkeypatch):
    monkeypatch.setattr(metrics_registry, "MOST_SERIES", 2)
    for name in "abac":
        emit(metrics, "counter", labels={"n": name})
        shown(metrics, "own")  # A scrape is not a change.
    assert shown(metrics, "own") == ['own{n="a"} 2', 'own{n="c"} 1']


def test_modifiers_drop_metrics_and_labels(metrics):
    modifiers = {
        "version": {"disabled": True},
        "total_count": {"disabledAttributes": ["namespace"]},
    }
    metrics.configure(read_metrics_settings({"modifiers": modifiers}))
    for namespace in "ab":
        metrics.count("total_count", namespace=namespace, phase="Failed")
    assert shown(metrics, ("version", "total_count")) == ['total_count{phase="Failed"} 2']


@pytest.mark.parametrize(
    "section",
    [
        {"port": "high"},
        {"metricsTTL": "soon"},
        {"temporality": "delta"},
        {"path": "x"},
        {"prot": 1},
    ],
)
def test_bad_settings_are_refused(section):
    with pytest.raises(PortError, match="metricsConfig"):
        read_metrics_settings(section)


def exported(producer, name):
    (scope,) = producer.produce()
    return next((each.data for each in scope.metrics if each.name == name), None)


@pytest.mark.parametrize(("temporality", "values"), [("Cumulative", [2, 5]), ("Delta", [2, 3])])
def test_the_export_has_the_temporality_that_is_set(metrics, temporality, values):
    metrics.configure(read_metrics_settings({"temporality": temporality}))
    sums, histograms, gauges = (Producer(metrics, "test") for _ in range(3))
    for value, expected in zip((2, 3), values, strict=True):
        for kind in ("counter", "histogram", "gauge"):
            emit(metrics, kind, value, name=f"own_{kind}", buckets=[2])
        counter = exported(sums, "own_counter")
        assert counter.aggregation_temporality.name == temporality.upper()
        assert counter.data_points[0].value == expected
        (point,) = exported(histograms, "own_histogram").data_points
        assert (point.sum, point.bucket_counts) == (expected, [expected != 3, value == 3])
        assert exported(gauges, "own_gauge").data_points[0].value == value
    assert (exported(sums, "own_counter") is None) == (temporality == "Delta")


def test_a_delta_counts_from_nothing_after_its_series_expired(metrics, now):
    metrics.configure(read_metrics_settings({"temporality": "Delta", "metricsTTL": "1m"}))
    producer = Producer(metrics, "test")
    emit(metrics, "counter", 2)
    exported(producer, "own")
    now[0] += 61
    assert shown(metrics, "own") == []
    emit(metrics, "counter", 3)
    assert exported(producer, "own").data_points[0].value == 3


def test_modifiers_apply_to_the_export(metrics):
    modifiers = {"version": {"disabled": True}, "own": {"disabledAttributes": ["n"]}}
    metrics.configure(read_metrics_settings({"modifiers": modifiers}))
    for name in "ab":
        emit(metrics, "counter", labels={"n": name, "m": "x"})
    (point,) = exported(Producer(metrics, "test"), "own").data_points
    assert (point.attributes, point.value) == ({"m": "x"}, 2)
    assert exported(Producer(metrics, "test"), "version") is None


def test_each_level_of_the_log_has_a_count_from_the_start(metrics):
    levels = ("debug", "error", "info", "warning")
    assert shown(metrics, "log_m") == [f'log_messages{{level="{level}"}} 0' for level in levels]


@pytest.mark.parametrize(("limit", "waited"), [(None, 0), ({"limit": 0.1, "burst": 1}, 10)])
@simulated
async def test_the_limiters_and_the_queues_are_measured(cluster, limit, waited):
    cluster.configure(resourceRateLimit=limit)
    replica = cluster.start_replica()
    cluster.submit("w", fan_out(2, ttlStrategy={"secondsAfterCompletion": 5}))
    await asyncio.sleep(100)
    text = replica.metrics.render().decode()
    assert total(text, "resource_rate_limiter_latency_count") == 2
    assert total(text, "resource_rate_limiter_latency_sum") == pytest.approx(waited, abs=1)
    assert total(text, "client_rate_limiter_latency_count") == total(text, "k8s_request_total")
    assert total(text, "operation_duration_seconds_count") > 1
    added = total(text, "queue_adds_count", queue_name="workflow_ttl_queue")
    assert added == total(text, "queue_duration_count", queue_name="workflow_ttl_queue") > 0
    assert total(text, "workers_busy_count") == total(text, "queue_depth_gauge") == 0
