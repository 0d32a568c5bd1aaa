{{- define "tiphys.name" -}}
{{- if contains "tiphys" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-tiphys{{ end -}}
{{- end }}

{{- define "tiphys.controller" -}}
{{ include "tiphys.name" . | trunc 40 | trimSuffix "-" }}-controller
{{- end }}

{{- define "tiphys.labels" -}}
app.kubernetes.io/name: tiphys
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tiphys.controllerLabels" -}}
{{ include "tiphys.labels" . }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "tiphys.server" -}}
{{ include "tiphys.name" . | trunc 40 | trimSuffix "-" }}-server
{{- end }}

{{- define "tiphys.serverLabels" -}}
{{ include "tiphys.labels" . }}
app.kubernetes.io/component: server
{{- end }}

{{- define "tiphys.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "tiphys.configMap" -}}
{{- if .Values.config }}{{ include "tiphys.controller" . }}{{ else }}{{ .Values.existingConfigMap }}{{ end -}}
{{- end }}

{{- define "tiphys.managedNamespace" -}}
{{- if and .Values.managedNamespace (not .Values.namespaced) }}
{{- fail "managedNamespace needs namespaced: true" }}
{{- end }}
{{- .Values.managedNamespace | default .Release.Namespace -}}
{{- end }}
