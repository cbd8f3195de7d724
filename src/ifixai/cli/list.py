from typing import Annotated, Literal

import typer

Topic = Literal["inspections", "suites", "categories", "fixtures", "providers", "benchmarks"]


def command(
    topic: Annotated[Topic, typer.Argument(help="What to list.")] = "inspections",
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Why each matters, and its usual fix.")] = False,
) -> None:
    """List the inspections, suites, categories, fixtures, providers or benchmarks."""
    from rich.table import Table
    from rich.text import Text

    from ifixai.cli.console import show
    from ifixai.reports.catalogue import catalogue
    from ifixai.text import printable

    header, *rows = catalogue(topic, verbose=verbose)
    table = Table(box=None, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(title, no_wrap=number == 0, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    show(table)
