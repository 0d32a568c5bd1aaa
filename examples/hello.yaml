# The smallest workflow.
#
#   tiphys run examples/hello.yaml -p name=Argonauts --log
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: hello-
spec:
  entrypoint: greet
  arguments:
    parameters:
      - name: name
        value: world
  templates:
    - name: greet
      container:
        image: busybox:1.37
        command: [echo, "Hello, {{workflow.parameters.name}}!"]
