# A loop whose items are all skipped gives its defaults.
spec:
  templates:
  - name: main
    steps:
    - - {name: a, template: work, withItems: [1], when: "{{item}} == 2"}
    - - name: b
        template: work
        arguments: {parameters: [{name: does, value: "{{steps.a.outputs.parameters.o}}"}]}
