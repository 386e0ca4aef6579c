import click


@click.command()
def web() -> None:
    raise NotImplementedError
