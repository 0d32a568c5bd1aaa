# Each workflow has one step that asks $HOLD for an answer, and is held there during a switch.
# The templates of `common` are added to each.
common:
  - name: hold
    inputs: {parameters: [{name: exit, value: "0"}]}
    container:
      image: busybox
      command: [sh, -c]
      args:
        - >-
          wget -qO /tmp/answer $HOLD/{{workflow.name}}/{{pod.name}};
          cat /tmp/answer; exit {{inputs.parameters.exit}}
    outputs:
      parameters: [{name: answer, valueFrom: {path: /tmp/answer}}]
      artifacts: [{name: answer, path: /tmp/answer}]
  - name: echo
    inputs:
      parameters: [{name: text, value: hello}]
      artifacts: [{name: file, path: /tmp/file, optional: true}]
    container:
      image: busybox
      command: [sh, -c, "(echo '{{inputs.parameters.text}}'; cat /tmp/file) >/tmp/out; true"]
    outputs: {parameters: [{name: text, valueFrom: {path: /tmp/out}}]}

workflows:
  outputs:
    templates:
      - name: main
        steps:
          - [{name: before, template: echo}]
          - [{name: held, template: hold}]
          - - name: after
              template: echo
              arguments:
                parameters:
                  - name: text
                    value: >-
                      {{steps.before.outputs.parameters.text}} {{steps.held.outputs.result}}
                      {{steps.held.outputs.parameters.answer}}
                artifacts: [{name: file, from: "{{steps.held.outputs.artifacts.answer}}"}]
  daemon:
    templates:
      - name: main
        dag:
          tasks:
            - {name: server, template: server}
            - {name: held, template: hold, depends: server}
            - name: client
              template: client
              depends: held
              arguments: {parameters: [{name: ip, value: "{{tasks.server.ip}}"}]}
      - name: server
        daemon: true
        container:
          image: busybox
          command: [sh, -c, "echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
      - name: client
        inputs: {parameters: [{name: ip}]}
        container:
          image: busybox
          command: [wget, -qO, /tmp/out, "http://{{inputs.parameters.ip}}:8080/"]
        outputs: {parameters: [{name: page, valueFrom: {path: /tmp/out}}]}
  retry:
    templates:
      - name: main
        retryStrategy: {limit: 1}
        container:
          image: busybox
          command: [sh, -c, "wget -qO- $HOLD/{{workflow.name}}/{{pod.name}}; [ {{retries}} = 1 ]"]
  semaphore:
    templates:
      - name: main
        steps: [[{name: each, template: guarded, withItems: [a, b]}]]
      - name: guarded
        synchronization:
          semaphores: [{configMapKeyRef: {name: limits, key: "{{workflow.name}}"}}]
        container:
          image: busybox
          command: [wget, -qO-, "$HOLD/{{workflow.name}}/{{pod.name}}"]
  gate:
    templates:
      - name: main
        steps:
          - [{name: held, template: hold}, {name: approve, template: approve}]
          - [{name: after, template: echo}]
      - {name: approve, suspend: {}}
  set:
    templates:
      - name: main
        containerSet:
          containers:
            - name: first
              image: busybox
              command: [wget, -qO-, "$HOLD/{{workflow.name}}/{{pod.name}}"]
            - {name: main, image: busybox, command: [sh, -c, echo x >/tmp/x], dependencies: [first]}
        outputs: {parameters: [{name: x, valueFrom: {path: /tmp/x}}]}
  sidecar:
    templates:
      - name: main
        container:
          image: busybox
          command: [wget, -qO-, "$HOLD/{{workflow.name}}/{{pod.name}}"]
        sidecars: [{name: beside, image: busybox, command: [sleep, "3600"]}]
  http:
    templates:
      - name: main
        steps:
          - [{name: call, template: call}]
          - - name: after
              template: echo
              arguments: {parameters: [{name: text, value: "{{steps.call.outputs.result}}"}]}
      - name: call
        http: {url: "$HOLD/{{workflow.name}}/call", timeoutSeconds: 900}
  failure:
    podGC: {strategy: OnWorkflowCompletion, deleteDelayDuration: 0s}
    onExit: echo
    templates:
      - name: main
        steps:
          - [{name: before, template: echo}]
          - [{name: held, template: hold, arguments: {parameters: [{name: exit, value: "3"}]}}]
  terminated:
    templates:
      - name: main
        container:
          image: busybox
          command: [sh, -c, "wget -qO- $HOLD/{{workflow.name}}/{{pod.name}}; exec sleep 3600"]
  cached:
    templates:
      - name: main
        steps: [[{name: held, template: hold}], [{name: random, template: random}]]
      - name: random
        memoize: {key: one, maxAge: 24h, cache: {configMap: {name: switch}}}
        container: {image: busybox, command: [cp, /proc/sys/kernel/random/uuid, /tmp/out]}
        outputs: {parameters: [{name: id, valueFrom: {path: /tmp/out}}]}
  collected:
    # Argo's archiving races with its own artifact GC, which then never removes its finalizer.
    workflowMetadata: {labels: {unarchived: "true"}}
    artifactGC: {strategy: OnWorkflowCompletion}
    templates:
      - name: main
        steps: [[{name: before, template: save}], [{name: held, template: hold}]]
      - name: save
        container: {image: busybox, command: [touch, /tmp/out]}
        outputs: {artifacts: [{name: out, path: /tmp/out}]}
  offloaded:
    templates:
      - name: main
        steps:
          - [{name: many, template: instant, withSequence: {count: "600"}}]
          - [{name: held, template: hold}]
      - {name: instant, suspend: {duration: "0"}}
  unread:  # Its command succeeds, but leaves no output.
    templates:
      - name: main
        container:
          image: busybox
          command: [wget, -qO-, "$HOLD/{{workflow.name}}/{{pod.name}}"]
        outputs: {parameters: [{name: absent, valueFrom: {path: /tmp/absent}}]}
