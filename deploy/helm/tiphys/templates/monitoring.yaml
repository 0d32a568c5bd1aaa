{{- $name := include "tiphys.controller" . }}
{{- /* An upgrade with --reuse-values may lack the section. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $labels := merge (fromYaml (include "tiphys.controllerLabels" .)) ($monitoring.labels | default dict) }}
{{- if $monitoring.serviceMonitor }}
{{- $settings := dig "metricsConfig" dict .Values.config }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "tiphys.controllerLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      path: {{ dig "path" "/metrics" $settings | quote }}
      # Or a workflow's namespace would be renamed to make room for the controller's.
      honorLabels: true
      {{- if dig "secure" false $settings }}
      scheme: https
      tlsConfig: {insecureSkipVerify: true}  # The certificate is self-signed.
      {{- end }}
{{- end }}
{{- if $monitoring.alerts }}
{{- if not $monitoring.serviceMonitor }}
{{- fail "monitoring.alerts needs monitoring.serviceMonitor, whose job they name" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "$JOB" (print $name "-metrics") | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  tiphys.json: {{ .Files.Get "files/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
