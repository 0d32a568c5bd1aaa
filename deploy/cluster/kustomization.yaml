# Runs the workflows of every namespace.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: argo
resources:
  - ../base
  - user-roles.yaml
  - flow-schema.yaml
configurations:
  - namespace-fields.yaml
patches:
  - target: {kind: Role, name: tiphys-controller}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [argoproj.io], resources: [clusterworkflowtemplates], verbs: [get]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - target: {kind: Role, name: tiphys-(controller|server)}
    patch: |
      - {op: replace, path: /kind, value: ClusterRole}
  - target: {kind: RoleBinding, name: tiphys-(controller|server)}
    patch: |
      - {op: replace, path: /kind, value: ClusterRoleBinding}
      - {op: replace, path: /roleRef/kind, value: ClusterRole}
