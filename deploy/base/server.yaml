apiVersion: apps/v1
kind: Deployment
metadata:
  name: tiphys-server
  labels: &labels
    app.kubernetes.io/name: tiphys
    app.kubernetes.io/component: server
spec:
  replicas: 1
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: tiphys-server
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: tiphys:0.1.0
          imagePullPolicy: IfNotPresent
          command: [tiphys, server, --kube]
          args: []
          ports:
            - {name: web, containerPort: 2746}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: HTTPS}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tiphys-server
  labels: &labels
    app.kubernetes.io/name: tiphys
    app.kubernetes.io/component: server
spec:
  selector: *labels
  ports:
    - {name: web, port: 2746, targetPort: web}
