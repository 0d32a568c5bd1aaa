# Backoff grows to its cap, even without a limit.
spec:
  templates:
  - name: main
    retryStrategy: {backoff: {duration: 10s, factor: 3, cap: 1m}}
    container: {image: x, args: ["exit={{=retries == '4' ? 0 : 1}}"]}
