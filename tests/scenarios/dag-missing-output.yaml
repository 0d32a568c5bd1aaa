# A missing output is an error, and not an endless wait.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: work}
      - name: b
        template: work
        depends: a
        arguments: {parameters: [{name: does, value: "{{tasks.a.hostNodeName}}"}]}
