apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiphys-controller
---
# In its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiphys-controller-home
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  # The settings, memoization caches, and the record of a switch from Argo.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  # Whether Argo's controller runs.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # The database's login, and the pods of the controller's own replicas.
  - apiGroups: [""]
    resources: [secrets, pods]
    verbs: [get]
  # Under workflowRestrictions, the key that signs a workflow's copies of its templates.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tiphys-controller-home
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tiphys-controller-home}
subjects:
  - {kind: ServiceAccount, name: tiphys-controller}
---
# Where workflows run. The cluster-wide installation makes this a ClusterRole.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiphys-controller
rules:
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get, list, watch, update]
  # Some clusters ask this of whoever makes an object that blocks its owner's deletion.
  - apiGroups: [argoproj.io]
    resources: [workflows/finalizers, cronworkflows/finalizers]
    verbs: [update]
  - apiGroups: [argoproj.io]
    resources: [workflowtemplates]
    verbs: [get]
  # It writes them only on the way back to Argo, which reads a step's outputs there.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [get, list, watch, create, patch, delete]
  # The http and plugin steps that Argo's agent was running at the switch.
  - apiGroups: [argoproj.io]
    resources: [workflowtasksets]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # To send steps to workers. Without it, every step gets a pod of its own.
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tiphys-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tiphys-controller}
subjects:
  - {kind: ServiceAccount, name: tiphys-controller}
