# A stored template that estimates pi from random points, and a schedule that runs it each night.
#
#   tiphys run examples/estimate-pi.yaml --from workflowtemplate/estimate-pi -p workers=8 --log
#   tiphys apply examples/estimate-pi.yaml              `tiphys server` then keeps the schedule
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: estimate-pi
spec:
  entrypoint: main
  parallelism: 4
  arguments:
    parameters:
      - {name: workers, value: "4"}
      - {name: points, value: "200000"}
  templates:
    - name: main
      steps:
        - - name: sample
            template: sample
            withSequence:
              count: "{{workflow.parameters.workers}}"
            arguments:
              parameters:
                - {name: seed, value: "{{item}}"}
        - - name: average
            template: average
            arguments:
              parameters:
                - {name: shares, value: "{{steps.sample.outputs.result}}"}

    - name: sample
      inputs:
        parameters:
          - name: seed
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          from random import Random

          draw = Random(int("{{inputs.parameters.seed}}")).random
          points = int("{{workflow.parameters.points}}")
          print(sum(draw() ** 2 + draw() ** 2 < 1 for _ in range(points)) / points)

    - name: average
      inputs:
        parameters:
          - name: shares
      script:
        image: python:3.13-alpine
        command: [python3]
        env:
          - {name: SHARES, value: "{{inputs.parameters.shares}}"}
        source: |
          import json
          import os
          from statistics import fmean

          print(f"pi is about {4 * fmean(map(float, json.loads(os.environ['SHARES']))):.4f}")
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata:
  name: estimate-pi-nightly
spec:
  schedules: ["30 2 * * *"]
  timezone: Europe/Athens
  concurrencyPolicy: Forbid
  workflowSpec:
    workflowTemplateRef:
      name: estimate-pi
    ttlStrategy:
      secondsAfterSuccess: 604800
