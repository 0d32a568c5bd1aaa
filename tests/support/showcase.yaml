# Something for every page of the UI to show.
apiVersion: v1
kind: ConfigMap
metadata: {name: workflow-controller-configmap, namespace: argo}
data:
  persistence: "archive: true"
  columns: |
    - {name: Team, type: label, key: team}
  links: |
    - name: Dashboard
      scope: workflow
      url: https://metrics.example/d?run=${metadata.name}&team=${workflow.metadata.labels.team}
    - {name: Pod metrics, scope: pod, url: "https://metrics.example/pod/${metadata.name}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data: {gpu: "1"}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: sales-report
  annotations:
    workflows.argoproj.io/title: Daily sales report
    workflows.argoproj.io/description: Loads each store's `orders`, checks them and publishes the totals.
spec:
  entrypoint: main
  onExit: notify
  workflowMetadata:
    labels: {team: analytics}
  arguments:
    parameters:
      - {name: region, value: europe, enum: [europe, americas, asia], description: Whose stores to load.}
      - {name: stores, value: "12", description: How many stores there are.}
      - {name: tolerance, value: "0", description: "How many rows may lack a price."}
      - {name: pace, value: "0", description: Seconds for each unit of work.}
  templates:
    - name: main
      dag:
        tasks:
          - {name: fetch, template: fetch}
          - name: load-store
            template: work
            depends: fetch
            withSequence: {count: "{{workflow.parameters.stores}}"}
          - {name: exchange-rates, template: slow-work, depends: fetch}
          - {name: check, template: check, depends: load-store}
          - {name: aggregate, template: work, depends: check && exchange-rates}
          - {name: publish, template: work, depends: aggregate}
    - name: check
      dag:
        tasks:
          - {name: schema, template: work}
          - {name: prices, template: prices}
    - name: fetch
      script:
        image: python:3.13-alpine
        command: [sh, -eu]
        source: |
          mkdir -p /tmp/sales/out && cd /tmp/sales/out
          echo "fetching {{workflow.parameters.region}}"
          echo '{"region":"{{workflow.parameters.region}}","orders":48211}' > a-summary.json
          printf 'store,orders\n1,4012\n2,3877\n' > orders.csv
          echo '<svg xmlns="http://www.w3.org/2000/svg" width="160" height="60"><path d="M10 60V30h30v30zM60 60V10h30v50zM110 60V20h30v40z" fill="#1a5fd0"/></svg>' > chart.svg
          sleep {{workflow.parameters.pace}}
      outputs:
        parameters:
          - {name: summary, valueFrom: {path: /tmp/sales/out/a-summary.json}}
        artifacts:
          - {name: orders, path: /tmp/sales/out}
    - name: work
      container: {image: busybox, command: [sh, -c, "echo working; sleep {{workflow.parameters.pace}}"]}
    - name: slow-work
      container: {image: busybox, command: [sh, -c, "sleep $((2 * {{workflow.parameters.pace}}))"]}
    - name: prices
      retryStrategy: {limit: 1}
      script:
        image: busybox
        command: [sh]
        source: |
          for store in $(seq 1 {{workflow.parameters.stores}}); do
            echo "INFO  store $store: $((3800 + store * 37)) rows, all priced"
          done
          sleep {{workflow.parameters.pace}}
          echo "WARN  store 7: row 1182 has no price (sku A-2291)"
          [ {{workflow.parameters.tolerance}} -ge 1 ] && exit
          echo "ERROR 1 row lacks a price, and the tolerance is 0"
          exit 3
    - name: notify
      container: {image: busybox, command: [echo, "{{workflow.status}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: deploy}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: build, template: say, withItems: [amd64, arm64]}
          - {name: docs, template: say}
        - - {name: approve, template: approve}
        - - name: roll-out
            template: say
            arguments:
              parameters: [{name: text, value: "to {{steps.approve.outputs.parameters.target}}"}]
    - name: approve
      suspend: {}
      inputs:
        parameters:
          - {name: target, default: staging, enum: [staging, production], description: Where it goes.}
      outputs:
        parameters:
          - {name: target, valueFrom: {supplied: {}}}
    - name: say
      inputs:
        parameters: [{name: text, default: built}]
      container: {image: busybox, command: [echo, "{{inputs.parameters.text}}"]}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: train}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - - {name: fold, template: fit, withItems: [a, b]}
    - name: fit
      synchronization:
        semaphores: [{configMapKeyRef: {name: limits, key: gpu}}]
      container:
        image: busybox
        command: [sh, -c, 'for epoch in $(seq 1 600); do echo "epoch $epoch"; sleep 1; done']
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: yearly-report}
spec:
  schedules: ["0 6 29 2 *"]
  timezone: Europe/Athens
  workflowSpec:
    workflowTemplateRef: {name: sales-report}
    arguments:
      parameters: [{name: stores, value: "1"}, {name: tolerance, value: "1"}]
