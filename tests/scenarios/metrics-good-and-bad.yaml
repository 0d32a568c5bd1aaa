# A metric is emitted once, and a bad one becomes a condition.
spec:
  templates:
  - name: main
    container: {image: x, args: [for=7]}
    metrics:
      prometheus:
      - {name: took, help: h, gauge: {value: "{{duration}}"}}
      - {name: bad, help: h, counter: {value: "{{status}}"}}
