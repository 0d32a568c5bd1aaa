# A suspended workflow can be stopped, and its exit handler runs.
spec:
  onExit: work
  templates:
  - name: main
    steps:
    - - {name: a, template: work}
    - - {name: b, template: work}
edits:
- {at: 0.5, spec: {suspend: true}}
- {at: 60, spec: {shutdown: Stop}}
