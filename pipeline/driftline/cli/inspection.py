import click


@click.command()
def inspect() -> None:
    raise NotImplementedError


@click.command()
def dead_letters() -> None:
    raise NotImplementedError
