"""`tiphys schema`: the JSON Schema that gives editors completion and checks."""

import json

import click

from tiphys.spec.yaml.schema import json_schema


@click.command()
def schema() -> None:
    """Print a JSON Schema of workflows, templates and cron workflows, for an editor.

    Save it, and start each file with: # yaml-language-server: $schema=tiphys.schema.json
    """
    click.echo(json.dumps(json_schema(), indent=2))
