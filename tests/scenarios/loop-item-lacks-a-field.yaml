# No item runs if one lacks a field.
spec:
  templates:
  - name: main
    steps:
    - - name: a
        template: work
        withParam: '[{"k": 1}, {"j": 2}]'
        arguments: {parameters: [{name: does, value: "{{item.k}}"}]}
