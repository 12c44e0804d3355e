"""`neurosim schema`: the scenario format as JSON Schema."""

import json

import click

from neurosim.scenario.schema import Document


@click.command("schema")
def command() -> None:
    """Print the scenario format as JSON Schema, for completion and validation in an editor.

    \b
    neurosim schema > scenario.schema.json
    """  # noqa: D301 (\b is for click)
    click.echo(json.dumps(Document.model_json_schema(), indent=1))
