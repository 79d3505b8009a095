"""`anynoise inspect`."""

import json
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from rich.console import Console

from anynoise.cli.messages import error, printable
from anynoise.errors import FormatError, InputError, MissingExtraError
from anynoise.settings import Settings

if TYPE_CHECKING:
    from anynoise.inspection.examining import Findings


def inspect(
    files: Annotated[list[str], Parameter(json_list=False)],
    /,
    *,
    axes: str | None = None,
    dataset: str | None = None,
    nodata: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    model: str = "default",
    threads: int | None = None,
    max_pixels: int | None = None,
    json_lines: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Show an image's axes, its noise's level and kind, what denoising would do, and what to try.

    Parameters
    ----------
    files
        Image files, or folders of them.
    axes
        A letter for each axis, such as TYX, in place of what the file says.
    dataset
        In an HDF5 file, the one data set to inspect, such as /entry/data. By default, every image.
    nodata
        A value that marks padding, which is left out.
    model
        The model whose plan is shown. The measurement needs none.
    threads
        By default, every core that the process may use.
    max_pixels
        Refuse a file that claims a larger plane. The default is 1000000000.
    json_lines
        Print a line of JSON for each file.
    """
    from anynoise.batch.finding import expanded
    from anynoise.inspection.examining import examine
    from anynoise.inspection.opening import find_images, stacks_in

    settings, status = Settings(model=model, nodata=nodata, threads=threads), 0
    # Found together, a.denoised.png would be left out as the output of a.png.
    for path in dict.fromkeys(path for name in expanded(files) for path in find_images([name])):
        try:
            with stacks_in(path, axes, max_pixels, dataset) as stacks:
                images = [examine(stack, settings) for stack in stacks]
        except (FormatError, InputError, MissingExtraError) as problem:
            error(problem)
            status = 1
            continue
        if json_lines:
            print(json.dumps({"input": str(path), "images": [found.facts for found in images]}), flush=True)
        else:
            page = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
            for found in images:
                page.print(f"{printable(path)}: {found.layout}", style="bold")
                page.print(*map(printable, _lines(found)), sep="\n")
    return status


def _lines(found: "Findings") -> list[str]:
    lines = []
    for name, words in found.channels:
        lines.append(f"  Noise in {name}" if name else "  Noise")
        lines += [f"    {label:17}{text}" for label, text in words.items()]
    return [*lines, "  Try", *(f"    {tip}" for tip in found.advice)]
