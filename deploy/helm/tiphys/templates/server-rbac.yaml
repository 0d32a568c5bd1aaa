{{- if .Values.server.enabled }}
{{- $name := include "tiphys.server" . }}
{{- $kind := ternary "Role" "ClusterRole" .Values.namespaced }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- with .Values.server.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-home
  namespace: {{ .Release.Namespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  # The database's login, the certificate, the OIDC client, and the key of sessions.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
  # A logout is recorded there.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [tiphys-sso]
    verbs: [update]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-home
  namespace: {{ .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-home}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if .Values.namespaced }}
  namespace: {{ include "tiphys.managedNamespace" . }}
  {{- end }}
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if .Values.server.readSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list]
  {{- end }}
  {{- if .Values.server.editWorkflows }}
  - apiGroups: [argoproj.io]
    resources:
      [workflows, workflowtemplates, clusterworkflowtemplates, cronworkflows, workfloweventbindings]
    verbs: [get, list, watch, create, update, patch, delete]
  # Argo Events' kinds, which the API passes through.
  - apiGroups: [argoproj.io]
    resources: [eventsources, sensors]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [pods, pods/log, events]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if .Values.namespaced }}
  namespace: {{ include "tiphys.managedNamespace" . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{- end }}
