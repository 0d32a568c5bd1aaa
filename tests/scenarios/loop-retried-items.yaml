# A retried item is gathered once, and its hook gets the last attempt.
spec:
  templates:
  - name: main
    steps:
    - - name: a
        template: flaky
        withItems: [x, z]
        hooks:
          exit:
            template: work
            arguments: {parameters: [{name: does, value: "{{steps.a.outputs.parameters.o}}"}]}
    - - name: b
        template: work
        arguments: {parameters: [{name: does, value: "{{steps.a.outputs.parameters.o}}"}]}
  - name: flaky
    retryStrategy: {limit: 1}
    container: {image: x, args: ["exit={{=retries == '0' ? 1 : 0}}", "out=try{{retries}}"]}
    outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}
