# A step cannot read a global output that nothing gave.
spec:
  templates:
  - name: main
    steps:
    - - {name: a, template: export, when: 1 == 2}
    - - name: b
        template: work
        arguments: {parameters: [{name: does, value: "out={{=workflow.outputs.parameters.g}}"}]}
  - name: export
    container: {image: x}
    outputs: {parameters: [{name: o, globalName: g, valueFrom: {path: /o}}]}
