# continueOn forgives a daemon that crashes.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: db
        template: daemon
        continueOn: {failed: true}
      - name: use
        template: work
        dependencies: [db]
        arguments: {parameters: [{name: does, value: "for=9"}]}
  - name: daemon
    daemon: true
    container: {image: x, args: [for=3, exit=7]}
