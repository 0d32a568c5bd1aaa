# Map and reduce: find the commonest words in the reference manual that comes with Python.
# One step cuts the text into parts, a step for each part counts it, and a last one adds up.
#
#   tiphys run examples/word-count.yaml -p parts=8 --log
#   tiphys cp @latest out --artifact-name totals
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: word-count-
spec:
  entrypoint: main
  arguments:
    parameters:
      - name: parts
        value: "4"
      - name: top
        value: "5"
  templates:
    - name: main
      dag:
        tasks:
          - name: split
            template: split
          - name: count
            depends: split
            template: count
            withParam: "{{tasks.split.outputs.parameters.parts}}"
            arguments:
              parameters:
                - name: part
                  value: "{{item}}"
              artifacts:
                - name: text
                  from: "{{tasks.split.outputs.artifacts.parts}}"
                  subPath: "{{item}}.txt"
          - name: add-up
            depends: count
            template: add-up

    - name: split
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import json
          from pathlib import Path
          from pydoc_data.topics import topics

          chapters = [topics[title] for title in sorted(topics)]
          names = [f"part-{number}" for number in range(int("{{workflow.parameters.parts}}"))]
          folder = Path("/tmp/word-count/parts")
          folder.mkdir(parents=True, exist_ok=True)
          for number, name in enumerate(names):
              text = "\n".join(chapters[number :: len(names)])
              (folder / f"{name}.txt").write_text(text, encoding="utf-8")
          Path("/tmp/word-count/parts.json").write_text(json.dumps(names))
          print(f"cut {len(chapters)} chapters into {len(names)} parts")
      outputs:
        parameters:
          - name: parts
            valueFrom:
              path: /tmp/word-count/parts.json
        artifacts:
          - name: parts
            path: /tmp/word-count/parts
            archive:
              none: {}  # Not packed, so that each counter can fetch one file.

    - name: count
      inputs:
        parameters:
          - name: part
        artifacts:
          - name: text
            path: /tmp/word-count/in/{{inputs.parameters.part}}.txt
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import json
          import re
          from collections import Counter
          from pathlib import Path

          part = "{{inputs.parameters.part}}"
          text = Path(f"/tmp/word-count/in/{part}.txt").read_text(encoding="utf-8")
          counts = Counter(re.findall(r"[a-z]{5,}", text.lower()))
          Path(f"/tmp/word-count/{part}.json").write_text(json.dumps(counts))
          print(f"counted {sum(counts.values()):,} words")
      outputs:
        artifacts:
          # A key with no bucket is in the artifact repository, whichever kind that is.
          - name: counts
            path: /tmp/word-count/{{inputs.parameters.part}}.json
            archive:
              none: {}
            s3:
              key: "{{workflow.name}}/counts/{{inputs.parameters.part}}.json"

    - name: add-up
      inputs:
        artifacts:
          - name: counts
            path: /tmp/word-count/counts-{{workflow.name}}
            s3:
              key: "{{workflow.name}}/counts"
      script:
        image: python:3.13-alpine
        command: [python3]
        source: |
          import json
          from collections import Counter
          from pathlib import Path

          totals = Counter()
          for file in sorted(Path("/tmp/word-count/counts-{{workflow.name}}").iterdir()):
              totals.update(json.loads(file.read_text()))
          ranked = sorted(totals.items(), key=lambda pair: (-pair[1], pair[0]))
          rows = "".join(f"{word},{count}\n" for word, count in ranked)
          Path("/tmp/word-count/totals.csv").write_text("word,count\n" + rows)
          Path("/tmp/word-count/commonest").write_text(ranked[0][0])
          for word, count in ranked[: int("{{workflow.parameters.top}}")]:
              print(f"{count:>6,} {word}")
      outputs:
        parameters:
          - name: commonest
            globalName: commonest
            valueFrom:
              path: /tmp/word-count/commonest
        artifacts:
          - name: totals
            path: /tmp/word-count/totals.csv
            archive:
              none: {}
