# continueOn forgives only the task that has it, and not one that it depends on.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        arguments: {parameters: [{name: does, value: "exit=1"}]}
      - name: b
        template: work
        dependencies: [a]
        continueOn: {failed: true}
