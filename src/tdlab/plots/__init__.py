"""Pictures of values, policies and learning curves, drawn with Matplotlib."""

from tdlab.plots.curve import plot_history, plot_truth
from tdlab.plots.pictures import plot_agent, plot_values
from tdlab.plots.saving import check_picture_path, save_figure
from tdlab.plots.study import plot_curves, plot_sensitivity, plot_study

__all__ = [
    "check_picture_path",
    "plot_agent",
    "plot_curves",
    "plot_history",
    "plot_sensitivity",
    "plot_study",
    "plot_truth",
    "plot_values",
    "save_figure",
]
