title: Tiphys
uid: tiphys
schemaVersion: 39
time: {from: now-6h, to: now}
templating:
  list:
    - {name: source, type: datasource, query: prometheus}
    - name: job
      type: query
      datasource: &source {type: prometheus, uid: "${source}"}
      query: label_values(argo_workflows_is_leader, job)
      refresh: 1
panels:
  - title: Workflows by phase
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        legendFormat: "{{phase}}"
        expr: sum by (phase) (argo_workflows_gauge{job="$job"})
  - title: Workflows that end, each minute
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 0, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        legendFormat: "{{phase}}"
        expr: 60 * sum by (phase) (rate(argo_workflows_total_count{job="$job", phase=~"Succeeded|Failed|Error"}[$__rate_interval]))
  - title: Pods by phase
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        legendFormat: "{{phase}}"
        expr: sum by (phase) (argo_workflows_pods_gauge{job="$job"})
  - title: Waiters for locks
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 8, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        legendFormat: "waiting"
        expr: sum(argo_workflows_locks_pending{job="$job"})
  - title: Lag of the controller, 90th percentile
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: s}}
    targets:
      - refId: A
        legendFormat: "{{pod}}"
        expr: histogram_quantile(0.9, sum by (le, pod) (rate(argo_workflows_event_loop_lag_seconds_bucket{job="$job"}[$__rate_interval])))
  - title: Requests to Kubernetes
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 16, w: 12, h: 8}
    fieldConfig: {defaults: {unit: reqps}}
    targets:
      - refId: A
        legendFormat: "{{status_code}}"
        expr: sum by (status_code) (rate(argo_workflows_k8s_request_total{job="$job"}[$__rate_interval]))
  - title: Errors, each minute
    type: timeseries
    datasource: *source
    gridPos: {x: 0, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: short}}
    targets:
      - refId: A
        legendFormat: "{{cause}}"
        expr: 60 * sum by (cause) (rate(argo_workflows_error_count{job="$job"}[$__rate_interval]))
  - title: Memory
    type: timeseries
    datasource: *source
    gridPos: {x: 12, "y": 24, w: 12, h: 8}
    fieldConfig: {defaults: {unit: bytes}}
    targets:
      - refId: A
        legendFormat: "{{pod}}"
        expr: process_resident_memory_bytes{job="$job"}
