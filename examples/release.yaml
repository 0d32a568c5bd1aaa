# Build a program, check it in two ways at once, wait for a person, and publish it.
#
#   tiphys run examples/release.yaml --name release
#   tiphys resume release                               in another terminal, to approve
#   tiphys cp release out --artifact-name release
apiVersion: v1
kind: ConfigMap
metadata:
  name: release-settings
  labels:
    workflows.argoproj.io/configmap-type: Parameter
data:
  version: 1.4.0
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: release-
spec:
  entrypoint: main
  onExit: report
  arguments:
    parameters:
      - name: version
        valueFrom:
          configMapKeyRef: {name: release-settings, key: version}
      - name: approval
        value: manual
        enum: [manual, automatic]
  templates:
    - name: main
      dag:
        tasks:
          - name: build
            template: build
          - name: check
            depends: build
            template: check
            withItems:
              - {argument: --version, expected: "{{workflow.parameters.version}}"}
              - {argument: "1987", expected: MCMLXXXVII}
            arguments:
              parameters:
                - {name: argument, value: "{{item.argument}}"}
                - {name: expected, value: "{{item.expected}}"}
              artifacts:
                - {name: program, from: "{{tasks.build.outputs.artifacts.program}}"}
          - name: approve
            depends: check
            when: "{{workflow.parameters.approval}} == manual"
            template: approve
          - name: publish
            depends: approve
            template: publish
            arguments:
              artifacts:
                - {name: program, from: "{{tasks.build.outputs.artifacts.program}}"}

    - name: build
      script:
        image: python:3.13-alpine
        command: [sh, -eu]
        source: |
          mkdir -p /tmp/release/source
          cat > /tmp/release/source/__main__.py <<'END'
          import sys

          SIGNS = dict(M=1000, CM=900, D=500, CD=400, C=100, XC=90, L=50, XL=40, X=10, IX=9, V=5, IV=4, I=1)
          if sys.argv[1] == "--version":
              sys.exit(print("{{workflow.parameters.version}}"))
          rest = int(sys.argv[1])
          for sign, value in SIGNS.items():
              times, rest = divmod(rest, value)
              print(sign * times, end="")
          print()
          END
          python3 -m zipapp /tmp/release/source --output /tmp/release/roman.pyz --compress
      outputs:
        artifacts:
          - {name: program, path: /tmp/release/roman.pyz}

    - name: check
      retryStrategy:
        limit: 2
        retryPolicy: OnError
      inputs:
        parameters:
          - name: argument
          - name: expected
        artifacts:
          - {name: program, path: "/tmp/release/{{pod.name}}.pyz"}
      container:
        image: python:3.13-alpine
        command: [sh, -euxc, 'test "$(python3 "$0" "$1")" = "$2"']
        args:
          - "/tmp/release/{{pod.name}}.pyz"
          - "{{inputs.parameters.argument}}"
          - "{{inputs.parameters.expected}}"

    - name: approve
      suspend: {}

    - name: publish
      inputs:
        artifacts:
          - {name: program, path: "/tmp/release/{{workflow.name}}/roman.pyz"}
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import hashlib
          from pathlib import Path

          program = Path("/tmp/release/{{workflow.name}}/roman.pyz")
          line = f"{hashlib.sha256(program.read_bytes()).hexdigest()}  {program.name}"
          program.with_name("SHA256SUMS").write_text(line + "\n")
          print(line)
      outputs:
        artifacts:
          - {name: release, path: "/tmp/release/{{workflow.name}}"}

    - name: report
      container:
        image: python:3.13-alpine
        command: [echo, "Release {{workflow.parameters.version}}: {{workflow.status}}"]
