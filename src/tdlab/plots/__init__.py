"""Pictures of values, policies and learning curves, drawn with Matplotlib.

Example:
    >>> ax = td.plots.plot_values("tiny", td.solve("tiny").v)
"""

from tdlab.plots.contest import plot_deviation
from tdlab.plots.curve import plot_history, plot_truth
from tdlab.plots.fit import plot_fit
from tdlab.plots.lines import panels, plot_lines
from tdlab.plots.pictures import plot_agent, plot_solution, plot_values
from tdlab.plots.saving import check_picture_path, save_figure
from tdlab.plots.study import plot_curves, plot_sensitivity, plot_study

__all__ = [
    "check_picture_path",
    "panels",
    "plot_agent",
    "plot_curves",
    "plot_deviation",
    "plot_fit",
    "plot_history",
    "plot_lines",
    "plot_sensitivity",
    "plot_solution",
    "plot_study",
    "plot_truth",
    "plot_values",
    "save_figure",
]
