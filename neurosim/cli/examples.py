"""`neurosim examples`: list or print the bundled scenarios."""

import click

from neurosim.errors import InputError, format_suggestion
from neurosim.scenario import list_examples, parse_yaml


@click.command("examples")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the bundled scenarios, or print the one called NAME to start from."""
    texts = {name: path.read_text(encoding="utf-8") for name, path in list_examples().items()}
    if name is None:
        width = max(map(len, texts))
        for example_name, text in texts.items():
            click.echo(f"{example_name:{width}}  {parse_yaml(text, example_name)['description']}")
    elif name in texts:
        click.echo(texts[name], nl=False)
    else:
        raise InputError(f"there is no example {name!r}", format_suggestion(name, texts))
