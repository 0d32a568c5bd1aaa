"""`tiphys schema`: the JSON Schema that gives editors completion and checks."""

import json

import click

from tiphys.spec.project.schema import project_schema
from tiphys.spec.yaml.schema import json_schema


@click.command()
@click.option("--project", is_flag=True, help="Print the schema of tiphys.yaml instead.")
def schema(project: bool) -> None:
    """Print a JSON Schema of workflows, templates and cron workflows, for an editor.

    Save it, and start each file with: # yaml-language-server: $schema=tiphys.schema.json
    """
    click.echo(json.dumps(project_schema() if project else json_schema(), indent=2))
