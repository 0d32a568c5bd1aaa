# What both kinds of installation share. There is no ConfigMap here: applying one would overwrite
# the settings of the Argo that Tiphys replaces, and without one the defaults apply.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - controller.yaml
  - controller-rbac.yaml
  - server.yaml
  - server-rbac.yaml
