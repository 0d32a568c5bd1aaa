# continueOn does not forgive the deadline.
spec:
  activeDeadlineSeconds: 5
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        continueOn: {failed: true}
        arguments: {parameters: [{name: does, value: "for=100"}]}
