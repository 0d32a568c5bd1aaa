# In an exit handler, a global output that nothing gave is empty.
spec:
  onExit: bye
  templates:
  - name: main
    steps:
    - - {name: a, template: export, when: 1 == 2}
  - name: bye
    steps:
    - - name: b
        template: work
        arguments: {parameters: [{name: does, value: "out={{workflow.outputs.parameters.g}}"}]}
  - name: export
    container: {image: x}
    outputs: {parameters: [{name: o, globalName: g, valueFrom: {path: /o}}]}
