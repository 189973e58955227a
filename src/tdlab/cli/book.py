"""`tdlab book`: the figures of Sutton and Barto."""

import inspect
import time
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tdlab.cli import guard
from tdlab.cli.options import Json
from tdlab.cli.output import show, show_json, show_lines, table
from tdlab.errors import InputError
from tdlab.io.files import write_table


def book(
    figure: str | None = None,
    /,
    *,
    out: Annotated[str, Parameter(metavar="DIR")] = "figures",
    source: bool = False,
    json: Json = False,
) -> None:
    """Draw a figure of Sutton and Barto, 2nd edition, with its data as CSV. With no figure, list them.

    Args:
        figure: Such as 6.3 or example-6.6, or all.
        out: The folder to write in. The default is figures.
        source: Print the recipe instead.
    """
    from tdlab import book, plots

    if figure is None:
        titles = {name: book.title(name) for name in book.RECIPES}
        show_json({"figures": titles}) if json else show(table(["figure", "what it shows"], titles.items()))
        return
    names = list(book.RECIPES) if figure.lower() == "all" else [book.named(figure)]
    if source:
        show_lines("\n\n".join(_source(book.RECIPES[name]) for name in names))
        return
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write in {out}: {error.strerror}") from None
    import matplotlib.pyplot as plt

    stems = {name: name if name.startswith("example") else f"figure-{name}" for name in names}
    paths = {name: [str(Path(out, stem + suffix)) for suffix in (".png", ".csv")] for name, stem in stems.items()}
    guard.writes(*(path for files in paths.values() for path in files))
    drawn = []
    for name in names:
        began, stem, files = time.perf_counter(), stems[name], paths[name]
        picture, data = book.RECIPES[name]()
        picture.suptitle(f"{stem.replace('-', ' ').capitalize()}. {book.title(name)}", wrap=True)
        plots.save_figure(picture, files[0])
        plt.close(picture)
        write_table(data.rename(columns=str), files[1])
        drawn.append({"figure": name, "files": files, "seconds": time.perf_counter() - began})
        if not json:
            show(f"{' and '.join(files)}, in {drawn[-1]['seconds']:.1f} seconds")
    if json:
        show_json({"figures": drawn})


def _source(recipe: Any) -> str:
    """After the constants and the functions of the book's own that it uses."""
    parts = []
    for name in dict.fromkeys(recipe.__code__.co_names):
        used = recipe.__globals__.get(name)
        if inspect.isfunction(used) and used.__module__.startswith("tdlab.book"):
            parts.append(_source(used))
        elif name.isupper() and used is not None:
            parts.append(f"{name} = {list(map(float, used))}\n")
    return "\n".join([*parts, inspect.getsource(recipe)])
