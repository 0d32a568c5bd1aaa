# A task that errs on its outputs is not hidden by an omitted leaf.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: inner}
      - {name: b, template: work, depends: a}
  - name: inner
    steps: [[{name: s, template: work}]]
    outputs: {parameters: [{name: number, valueFrom: {expression: "asInt('x')"}}]}
