"""Short ways to write a manifest, and to hear what is wrong with it."""

import textwrap

from tiphys.spec.validation.validate import validate, with_templates_of
from tiphys.spec.yaml.reading import Reading

HEADER = "apiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n"
SAY = "{name: say, container: {image: alpine}}"
ECHO = "{name: echo, inputs: {parameters: [{name: text}]}, container: {image: alpine}}"


def manifest(spec, kind="Workflow", name="demo"):
    return HEADER.format(kind=kind, name=name) + textwrap.indent(textwrap.dedent(spec), "  ") + "\n"


def workflow(main, more=""):
    """A workflow that starts at the template `main`, which can call `say` and `echo`."""
    templates = f"templates:\n- {{name: main, {main}}}\n- {SAY}\n- {ECHO}"
    return manifest(f"entrypoint: main\n{templates}\n{more}")


def problems_of(text, **options):
    reading = Reading()
    reading.add_text(text, "demo.yaml")
    own = [problem for document in reading.documents for problem in document.problems]
    found = []
    for document in reading.documents:
        namespace = document.resource.metadata.namespace
        lookup = with_templates_of(reading.documents, namespace, lambda name, is_cluster: None)
        found += document.place(validate(document.resource, lookup, **options))
    return reading.problems + own + found
