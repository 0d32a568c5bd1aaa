# For the test cluster of tests/lab, where some workflows ask for all of the one node's CPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - ../cluster
images:
  - {name: tiphys, newTag: lab}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/template/spec/containers/0/resources/requests/cpu}
