image:
  # Build it from the Dockerfile, and push it where every node can pull it. Steps' pods use it too.
  repository: tiphys
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Manage only one namespace, with no rights outside it and the release's own.
namespaced: false
# With `namespaced`: that namespace, if it is not the release's.
managedNamespace: ""

# Run only the workflows that carry this instance ID. Set it to run beside Argo.
instanceID: ""

# Argo's controller settings, such as `artifactRepository` and `persistence`. If there are any, the
# chart keeps them in a ConfigMap of its own. Otherwise `existingConfigMap` is read, if it exists.
config: {}
existingConfigMap: workflow-controller-configmap

controller:
  replicas: 2
  # Further flags, such as --log-format=json or --executor-plugins.
  args: []
  env: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # Let it read pull secrets where workflows run, to find the entrypoints of private images.
  readPullSecrets: false
  # Give renewals of the lease the API server's protected priority. Not with `namespaced`.
  flowSchema: true
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # The replicas prefer different nodes if this is empty.
  affinity: {}

# Argo's gRPC and REST API and the web UI, on port 2746.
server:
  enabled: true
  replicas: 1
  # TLS, with a self-signed certificate unless `args` names another.
  secure: true
  # Any of client, server and sso.
  authModes: [client]
  # Let its own account change workflows and read logs. The `server` mode needs this, and so does
  # `sso` without `sso.rbac`: whoever gets in then has those rights.
  editWorkflows: false
  # Let it read Secrets and accounts where workflows run: for webhooks, for SSO rules kept in
  # those namespaces, and for artifacts when it acts with its own account.
  readSecrets: false
  args: []
  env: []
  # Sidecars, such as the artifact plugins that downloads need, and the volumes that they share.
  extraContainers: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}

# It names no user, so that OpenShift can assign one. Elsewhere the image's own, 8737, applies.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# Extend the built-in view, edit and admin roles to workflows. Not with `namespaced`.
userRoles: true

monitoring:
  # For the Prometheus Operator, whose CRDs must be installed.
  serviceMonitor: false
  # A PrometheusRule. It needs the ServiceMonitor.
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # On those three, for a Prometheus that selects by label.
  labels: {}

# Close every port but the controller's metrics and the server's API. Outgoing traffic stays open.
networkPolicy:
  enabled: false
  # Who may reach each, as in a NetworkPolicy's `from`. Anyone may if the list is empty.
  metricsFrom: []
  serverFrom: []
