# A memoized template with retries is cached.
spec:
  templates:
  - name: main
    steps:
    - - {name: a, template: kept}
    - - {name: b, template: kept}
  - name: kept
    retryStrategy: {limit: 1}
    memoize: {key: k, cache: {configMap: {name: c}}}
    container: {image: x}
