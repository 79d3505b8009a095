"""`anynoise models`"""

from rich.console import Console
from rich.table import Table


def models() -> None:
    """List the bundled models."""
    from anynoise.models import list_models

    table = Table("name", "weights", "units", "tiling", "licence", "use", box=None, pad_edge=False)
    for model in list_models():
        table.add_row(
            model.name, f"{model.parameters:,}", model.units, model.tiling, model.licence, model.description
        )
    Console(markup=False).print(table)
