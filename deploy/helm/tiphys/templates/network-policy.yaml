{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $ports := dict "controller" (dict "port" "metrics" "from" .metricsFrom) }}
{{- if $.Values.server.enabled }}
{{- $_ := set $ports "server" (dict "port" "web" "from" .serverFrom) }}
{{- end }}
{{- range $component, $rule := $ports }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include (print "tiphys." $component) $ }}
  namespace: {{ $.Release.Namespace }}
spec:
  podSelector:
    matchLabels: {{- include (print "tiphys." $component "Labels") $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $rule.port }}}]
      {{- with $rule.from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
