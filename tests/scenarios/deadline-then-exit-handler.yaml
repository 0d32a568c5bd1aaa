# The exit handler runs after the deadline.
spec:
  activeDeadlineSeconds: 10
  onExit: work
  templates:
  - name: main
    steps:
    - - name: a
        template: work
        arguments: {parameters: [{name: does, value: "for=500"}]}
