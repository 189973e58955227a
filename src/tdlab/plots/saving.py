"""Writing a figure to a file."""

from pathlib import Path

from matplotlib.figure import Figure

from tdlab.errors import InputError
from tdlab.io.files import FilePath, check_writable, replacing

SUFFIXES = [".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".tif", ".tiff"]


def check_picture_path(path: FilePath) -> None:
    """Refuse a path that `save_figure` could not write, so that a long run need not be wasted.

    Args:
        path: Where a picture is to go.

    Example:
        >>> td.plots.check_picture_path("values.png")
    """
    target = Path(path)
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write {path}: a picture's name must end in one of {', '.join(SUFFIXES)}")
    check_writable(path)


def save_figure(figure: Figure, path: FilePath, dpi: float = 150) -> None:
    """Write a figure to a file. An old file is replaced only by a whole new one.

    Args:
        figure: A Matplotlib figure.
        path: Where to write it. Its ending, such as .png, .svg or .pdf, gives the format.
        dpi: Dots per inch.

    Example:
        >>> td.plots.save_figure(td.plots.panels()[0], "empty.png")
    """
    check_picture_path(path)
    with replacing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower(), dpi=dpi, bbox_inches="tight")
