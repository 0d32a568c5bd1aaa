"""Short ways to write a workflow for the engine."""

import json

from tests.support.engine.world import World
from tiphys.spec.yaml.reading import parse_yaml

WORK = """
- name: work
  inputs: {parameters: [{name: does, default: out=1}]}
  container: {image: x, args: ["{{inputs.parameters.does}}"]}
  outputs: {parameters: [{name: o, valueFrom: {path: /o, default: unset}}]}
"""


def world(main, *others, objects=(), config=None, **spec):
    templates = [{"name": "main", **parse_yaml(main)}, *parse_yaml(WORK), *map(parse_yaml, others)]
    return World({"templates": templates, **spec}, objects=objects, config=config)


def does(text):
    return json.dumps({"parameters": [{"name": "does", "value": text}]})


def given(run, node):
    return run.node(node).inputs.parameters[0].value
