import click


@click.command()
def notify() -> None:
    raise NotImplementedError
