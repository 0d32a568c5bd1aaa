# A failure stays forgiven when the task after it is skipped.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        arguments: {parameters: [{name: does, value: "exit=1"}]}
        continueOn: {failed: true}
      - name: b
        template: work
        dependencies: [a]
        when: 1 == 2
