# The server's `server` mode needs this, and so does `sso` without `sso.rbac`. Whoever gets in then
# has these rights.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Role|ClusterRole, name: tiphys-server}
    patch: |
      - op: add
        path: /rules/-
        value:
          apiGroups: [argoproj.io]
          resources:
            [workflows, workflowtemplates, clusterworkflowtemplates, cronworkflows, workfloweventbindings]
          verbs: [get, list, watch, create, update, patch, delete]
      - op: add
        path: /rules/-
        value:
          apiGroups: [argoproj.io]
          resources: [eventsources, sensors]
          verbs: [get, list, watch, create, update, delete]
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [pods, pods/log, events], verbs: [get, list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [pods], verbs: [delete]}
