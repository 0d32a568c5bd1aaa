{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tiphys.configMap" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tiphys.labels" . | nindent 4 }}
data:
  config: | {{- toYaml .Values.config | nindent 4 }}
{{- end }}
