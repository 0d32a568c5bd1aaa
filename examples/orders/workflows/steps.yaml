apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: orders
spec:
  templates:
    - name: regions
      inputs:
        artifacts:
          - {name: orders, path: /tmp/orders.csv}
      container:
        image: registry.example/shop/orders:1.4
        args: [regions, /tmp/orders.csv]

    - name: sum
      inputs:
        parameters:
          - name: region
        artifacts:
          - {name: orders, path: /tmp/orders.csv}
      container:
        image: registry.example/shop/orders:1.4
        args: [sum, /tmp/orders.csv, "{{inputs.parameters.region}}", /tmp/sums]
        resources:
          requests: {cpu: 500m, memory: 64Mi}
      outputs:
        artifacts:
          - name: sums
            path: /tmp/sums
            archive: {none: {}}
            s3: {key: "sums/{{workflow.parameters.day}}"}

    - name: publish
      inputs:
        artifacts:
          - name: sums
            path: /tmp/sums
            s3: {key: "sums/{{workflow.parameters.day}}"}
      volumes:
        - name: reports
          nfs: {server: files.example, path: /reports}
      container:
        image: registry.example/shop/orders:1.4
        args: [publish, /tmp/sums]
        env:
          - name: SHOP_TOKEN
            valueFrom:
              secretKeyRef: {name: shop, key: token}
        volumeMounts:
          - {name: reports, mountPath: /reports}

    - name: restart-dashboard
      resource:
        action: patch
        mergeStrategy: merge
        manifest: |
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: dashboard}
          spec: {template: {metadata: {annotations: {day: "{{workflow.parameters.day}}"}}}}
      outputs:
        parameters:
          - name: generation
            valueFrom: {jsonPath: "{.metadata.generation}"}
