# A ready daemon releases its dependants, and is stopped when the DAG ends.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - {name: d, template: server}
      - name: a
        template: work
        depends: d
        arguments: {parameters: [{name: does, value: "{{tasks.d.ip}}"}]}
  - name: server
    daemon: true
    container: {image: x, args: [for=9999]}
