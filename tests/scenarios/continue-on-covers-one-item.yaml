# continueOn must cover every item of a loop.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        withItems: [64, 1]
        continueOn: {failed: true}
        arguments: {parameters: [{name: does, value: "exit={{item}}"}]}
