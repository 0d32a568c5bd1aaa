# Run these with `tiphys test examples/sales-report`, or with pytest.
apiVersion: tiphys.io/v1
kind: WorkflowTest
files: [pipeline.yaml]
steps:
  total: {succeed: {result: 100}}
  check: {succeed: {outputs: {sum: 300, verdict: plausible}}}

tests:
  - name: an ordinary night needs nobody
    steps:
      export: {succeed: {duration: 20m}}
    expect:
      order: [region, check, publish]
      maxParallel: 2
      elapsed: 40m
      steps:
        region: {count: 3}
        review: Skipped
        alert: Skipped
        publish: {command: {contains: "2026-03-02: 300 cents"}}

  - name: an export outlasts an outage and an eviction
    steps:
      region(asia).export:
        - {fail: {message: connection refused}, times: 2}
        - evict
        - succeed
    expect:
      elapsed: 1h10m
      steps:
        region(asia).export: {phase: Succeeded, attempts: 4}
        region(europe).export: {attempts: 1}

  - name: a bad request is not retried, and raises the alert
    steps:
      region(asia).export: {fail: {exitCode: 2}}
    expect:
      phase: Failed
      steps:
        region(asia).export: {attempts: 1}
        publish: Omitted
        alert: Succeeded

  - name: a suspect total waits for a review
    steps:
      check: {succeed: {outputs: {sum: 0, verdict: suspect}}}
      review: {succeed: {duration: 3h}}
    expect:
      order: [review, publish]
      steps:
        publish: {started: 3h}

  - name: a review that never comes ends at the deadline
    steps:
      check: {succeed: {outputs: {sum: 0, verdict: suspect}}}
    expect:
      phase: Failed
      elapsed: 12h
      steps:
        alert: Succeeded

  - name: the real scripts add up the orders
    parameters:
      regions: [europe]
    steps:
      export: {succeed: {artifacts: {orders: "order,cents\n1,250\n2,750\n"}}}
      total: real
      check: real
    expect:
      steps:
        check: {outputs: {sum: 1000, verdict: plausible}}
