# An argument names a skipped task's output, and neither side has a default.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: make, when: "false"}
      - name: b
        template: use
        depends: a
        arguments: {parameters: [{name: text, value: "{{tasks.a.outputs.parameters.o}}"}]}
  - name: make
    container: {image: x}
    outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}
  - name: use
    inputs: {parameters: [{name: text}]}
    container: {image: x}
