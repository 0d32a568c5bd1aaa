import msgspec
import yaml

from tiphys.spec.types.template import Template


def template(text="", **fields):
    return msgspec.convert({**(yaml.safe_load(text) or {}), **fields}, Template)


def no_secrets(selector):
    raise KeyError("there is no such secret")
