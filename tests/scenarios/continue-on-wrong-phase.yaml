# continueOn for errors forgives no failure, and neither does the dependant's continueOn.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        arguments: {parameters: [{name: does, value: "exit=1"}]}
        continueOn: {error: true}
      - name: b
        template: work
        dependencies: [a]
        continueOn: {failed: true}
