groups:
  - name: tiphys
    rules:
      - alert: TiphysHasNoLeader
        expr: absent(argo_workflows_is_leader{job="$JOB"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no workflow advances.
      - alert: TiphysIsOverloaded
        expr: >-
          histogram_quantile(0.9, sum by (le, pod)
          (rate(argo_workflows_event_loop_lag_seconds_bucket{job="$JOB"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work waits for more than a second in {{ $labels.pod }}. Give it more CPU.
      - alert: TiphysMeetsErrors
        expr: sum by (cause) (rate(argo_workflows_error_count{job="$JOB"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller keeps meeting {{ $labels.cause }}. Its log has the details.
      - alert: TiphysMissedASchedule
        # The second half finds the first miss, with which a series begins.
        expr: >-
          increase(argo_workflows_cronworkflows_missed_total{job="$JOB"}[1h]) > 0
          or (argo_workflows_cronworkflows_missed_total{job="$JOB"}
          unless argo_workflows_cronworkflows_missed_total{job="$JOB"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: The CronWorkflow {{ $labels.namespace }}/{{ $labels.name }} missed a run.
