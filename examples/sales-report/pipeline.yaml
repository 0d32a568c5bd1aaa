# A nightly job: export each region's orders, total them, check the totals, and publish a report.
#
#   tiphys run examples/sales-report/pipeline.yaml --log
#   tiphys test examples/sales-report
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: sales-report-
spec:
  entrypoint: main
  onExit: on-exit
  activeDeadlineSeconds: 43200
  arguments:
    parameters:
      - {name: day, value: "2026-03-02"}
      - {name: regions, value: '["europe", "americas", "asia"]'}
  templates:
    - name: main
      parallelism: 2 # The shop's database allows two exports at once.
      dag:
        tasks:
          - name: region
            template: region
            withParam: "{{workflow.parameters.regions}}"
            arguments:
              parameters: [{name: region, value: "{{item}}"}]
          - name: check
            template: check
            depends: region
            arguments:
              parameters: [{name: totals, value: "{{tasks.region.outputs.parameters.total}}"}]
          - name: review
            template: review
            depends: check
            when: "{{tasks.check.outputs.parameters.verdict}} == suspect"
          - name: publish
            template: publish
            depends: review
            arguments:
              parameters: [{name: sum, value: "{{tasks.check.outputs.parameters.sum}}"}]

    - name: region
      inputs:
        parameters: [{name: region}]
      steps:
        - - name: export
            template: export
            arguments:
              parameters: [{name: region, value: "{{inputs.parameters.region}}"}]
        - - name: total
            template: total
            arguments:
              artifacts: [{name: orders, from: "{{steps.export.outputs.artifacts.orders}}"}]
      outputs:
        parameters:
          - {name: total, valueFrom: {parameter: "{{steps.total.outputs.result}}"}}

    - name: export
      inputs:
        parameters: [{name: region}]
      retryStrategy:
        limit: 4
        # Exit code 2 is a bad request, which no retry will mend.
        expression: lastRetry.exitCode != "2"
        backoff: {duration: 10m, factor: 2}
      script:
        image: python:3.13-slim
        command: [python3]
        env:
          - {name: SEED, value: "{{workflow.parameters.day}}/{{inputs.parameters.region}}"}
        # It makes up the orders that a real job would query.
        source: |
          import os, random
          random.seed(os.environ["SEED"])
          with open("/tmp/orders.csv", "w") as orders:
              print("order,cents", file=orders)
              for number in range(random.randint(200, 400)):
                  print(f"{number},{random.randint(500, 20000)}", file=orders)
      outputs:
        artifacts: [{name: orders, path: /tmp/orders.csv}]

    - name: total
      inputs:
        artifacts: [{name: orders, path: /tmp/orders.csv}]
      script:
        image: python:3.13-slim
        command: [python3]
        source: |
          import csv
          with open("/tmp/orders.csv") as orders:
              print(sum(int(order["cents"]) for order in csv.DictReader(orders)))

    - name: check
      inputs:
        parameters: [{name: totals}]
      script:
        image: python:3.13-slim
        command: [python3]
        env: [{name: TOTALS, value: "{{inputs.parameters.totals}}"}]
        source: |
          import json, os, pathlib
          totals = [int(total) for total in json.loads(os.environ["TOTALS"])]
          pathlib.Path("/tmp/sum").write_text(str(sum(totals)))
          pathlib.Path("/tmp/verdict").write_text("plausible" if all(totals) else "suspect")
      outputs:
        parameters:
          - {name: sum, valueFrom: {path: /tmp/sum}}
          - {name: verdict, valueFrom: {path: /tmp/verdict}}

    # A region without sales is more likely a broken export, so a person looks first.
    - name: review
      suspend: {}

    - name: publish
      inputs:
        parameters: [{name: sum}]
      synchronization:
        mutexes: [{name: sales-dashboard}]
      container:
        image: busybox
        command: [echo]
        args: ["Sales of {{workflow.parameters.day}}: {{inputs.parameters.sum}} cents"]

    - name: on-exit
      steps:
        - - name: alert
            template: alert
            when: "{{workflow.status}} != Succeeded"

    - name: alert
      container:
        image: busybox
        command: [echo]
        args: ["No report for {{workflow.parameters.day}}. Run: tiphys why {{workflow.name}}"]
