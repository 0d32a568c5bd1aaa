{{- if and .Values.userRoles (not .Values.namespaced) }}
# Whoever may view, edit or administer a namespace may do the same with its workflows.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tiphys.name" . }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [argoproj.io]
    resources:
      [workflows, workflowtemplates, clusterworkflowtemplates, cronworkflows, workfloweventbindings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tiphys.name" . }}-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [argoproj.io]
    resources:
      - workflows
      - workflowtemplates
      - clusterworkflowtemplates
      - cronworkflows
      - workfloweventbindings
      - workflowtaskresults
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# Bind this to a workflow's account only if its steps' outputs outgrow a termination message.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tiphys.name" . }}-step
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
{{- end }}
