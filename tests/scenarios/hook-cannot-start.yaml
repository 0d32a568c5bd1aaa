# A hook of the workflow that cannot start is an error.
spec:
  hooks:
    h: {template: work, expression: "asInt('x') > 0"}
  templates:
  - name: main
    steps: [[{name: a, template: work}]]
