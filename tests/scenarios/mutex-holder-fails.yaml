# A waiter names the holder, and gets the mutex when the holder fails.
spec:
  templates:
  - name: main
    dag:
      tasks:
      - {name: a, template: locked}
      - {name: b, template: locked}
  - name: locked
    synchronization: {mutexes: [{name: m}]}
    container: {image: x, args: [exit=1, for=5]}
