"""The command that shows two sites training one model."""

import click

from fedflow.cli.command import Command, home_flag
from fedflow.spec.errors import Invalid


@click.command(cls=Command)
@click.option("--keep", is_flag=True, help="Leave both sites running afterwards.")
def demo(keep: bool) -> None:
    """Train a model across two temporary sites.

    Starts two paired sites on this machine, gives them different columns of scikit-learn's breast-cancer data, and
    trains a logistic regression on the rows that they share. Leaves no process or file behind, unless told to.
    """
    if home_flag():
        raise Invalid("The demo makes its own temporary homes, so it takes no --home.")
    from fedflow.cli.demo.story import tell

    tell(keep)
