# A daemon alone does not use up the parallelism.
spec:
  parallelism: 1
  templates:
  - name: main
    steps:
    - - {name: d, template: server}
    - - {name: a, template: work}
  - name: server
    daemon: true
    container: {image: x, args: [for=9999]}
