# continueOn forgives daemons in a loop that crash.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - name: db
        template: daemon
        continueOn: {failed: true}
        withItems: [1, 2]
      - name: use
        template: work
        dependencies: [db]
        arguments: {parameters: [{name: does, value: "for=9"}]}
  - name: daemon
    daemon: true
    container: {image: x, args: [for=3, exit=7]}
