# This is what the cluster runs. tiphys.yaml lets it run on one machine, unchanged.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: daily-
spec:
  entrypoint: main
  arguments:
    parameters:
      - {name: day, value: today}
      - {name: file, value: exports/orders.csv}
  templates:
    - name: main
      dag:
        tasks:
          - name: regions
            templateRef: {name: orders, template: regions}
            arguments:
              artifacts:
                - &orders
                  name: orders
                  s3:
                    endpoint: storage.example
                    bucket: shop-data
                    key: "{{workflow.parameters.file}}"
                    accessKeySecret: {name: storage, key: id}
                    secretKeySecret: {name: storage, key: secret}
          - name: sum
            depends: regions
            templateRef: {name: orders, template: sum}
            withParam: "{{tasks.regions.outputs.result}}"
            arguments:
              parameters:
                - {name: region, value: "{{item}}"}
              artifacts: [*orders]
          - name: publish
            depends: sum
            templateRef: {name: orders, template: publish}
          - name: restart-dashboard
            depends: publish
            templateRef: {name: orders, template: restart-dashboard}
