# An exit hook gets an empty result from a step that never ran.
spec:
  templates:
  - name: main
    steps:
    - - name: a
        template: work
        arguments: {parameters: [{name: does, value: "exit=64"}]}
        hooks:
          exit:
            template: work
            arguments: {parameters: [{name: does, value: "out={{steps.a.outputs.result}}"}]}
