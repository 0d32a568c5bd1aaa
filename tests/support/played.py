"""Workflows that the engine has played under a virtual clock, for what reads finished runs."""

from tests.support.engine.world import World
from tiphys.spec.yaml.reading import parse_yaml

TEMPLATES = """
- name: work
  inputs: {parameters: [{name: s, value: "1"}, {name: exit, value: "0"}, {name: out, value: a}]}
  outputs: {parameters: [{name: o, valueFrom: {path: /o}}]}
  container:
    image: x
    args:
      - "for={{inputs.parameters.s}}"
      - "exit={{inputs.parameters.exit}}"
      - "out={{inputs.parameters.out}}"
- name: twice
  retryStrategy: {limit: "1"}
  container: {image: x, args: [for=4, "exit={{=1 - asInt(retries)}}"]}
- {name: short, container: {image: x, args: [for=2]}}
- {name: long, container: {image: x, args: [for=50]}}
- {name: daemon, daemon: true, container: {image: x, args: [for=1000]}}
- {name: make, container: {image: x}, outputs: {artifacts: [{name: f, path: /f}]}}
"""


def step(name, template="work", more=None, **parameters):
    given = [{"name": key, "value": str(value)} for key, value in parameters.items()]
    return {"name": name, "template": template, "arguments": {"parameters": given}} | (more or {})


def task(name, depends="", template="work", more=None, **parameters):
    return step(name, template, (more or {}) | {"depends": depends}, **parameters)


def dag(*tasks, name="main"):
    return {"name": name, "dag": {"tasks": list(tasks)}}


def steps(*groups, name="main"):
    return {"name": name, "steps": list(groups)}


def played(*templates, **spec):
    return World({"templates": [*templates, *parse_yaml(TEMPLATES)], **spec}).play()
