# For webhooks, for SSO rules kept where workflows run, and for artifacts when the server acts with
# its own account.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Role|ClusterRole, name: tiphys-server}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [secrets], verbs: [get]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list]}
