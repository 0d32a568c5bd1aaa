# The server acts with each caller's own token, so it needs no right to change a workflow.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiphys-server
---
# In its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiphys-server-home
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
  name: tiphys-server-home
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tiphys-server-home}
subjects:
  - {kind: ServiceAccount, name: tiphys-server}
---
# Where workflows run. The cluster-wide installation makes this a ClusterRole.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiphys-server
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tiphys-server
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tiphys-server}
subjects:
  - {kind: ServiceAccount, name: tiphys-server}
