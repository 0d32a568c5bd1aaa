# continueOn does not forgive a stop.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: a
        template: work
        continueOn: {failed: true}
        arguments: {parameters: [{name: does, value: "for=100"}]}
edits:
- {at: 5, spec: {shutdown: Stop}}
