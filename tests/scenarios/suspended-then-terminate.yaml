# A suspended workflow can be terminated, and its exit handler does not run.
spec:
  onExit: work
  templates:
  - name: main
    steps:
    - - {name: a, template: work}
    - - {name: b, template: work}
edits:
- {at: 0.5, spec: {suspend: true}}
- {at: 60, spec: {shutdown: Terminate}}
