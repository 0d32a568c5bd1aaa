# Everything, for a cluster that has never had Argo. Elsewhere, leave Argo's CRDs as they are and
# apply cluster/ or namespaced/ alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds
  - cluster
