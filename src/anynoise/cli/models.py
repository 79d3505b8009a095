"""`anynoise models`"""

from rich.console import Console
from rich.table import Table

from anynoise.cli.messages import printable


def models(*files: str) -> None:
    """List the bundled models, and what runs each on this machine's CPU.

    Parameters
    ----------
    files
        Model files to describe instead.
    """
    from anynoise.models.loading import bundled_models, describe_model

    table = Table(box=None, pad_edge=False)
    for column in ("name", "weights", "units", "tiling", "licence"):
        table.add_column(column, no_wrap=True)
    table.add_column("use")
    runners: dict[str, list[str]] = {}
    for model, runner in map(describe_model, files or bundled_models()):
        facts = (
            model.name,
            f"{model.parameters:,}",
            model.units,
            model.tiling,
            model.licence,
            model.description,
        )
        table.add_row(*map(printable, facts))
        runners.setdefault(runner, []).append(f"{model.name}@{model.digest}")
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(table, "")
    for runner, names in runners.items():
        console.print(printable(f"On {runner}: {', '.join(names)}"), soft_wrap=True)
