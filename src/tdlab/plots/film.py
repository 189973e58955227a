"""Learning on a grid, as a GIF."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from tdlab.errors import InputError, count
from tdlab.io.files import FilePath, check_writable, replacing
from tdlab.plots.grid import GridPicture
from tdlab.plots.pictures import picture_size
from tdlab.plots.style import new_figure, set_title
from tdlab.plots.subjects import Learner

FRAME, LAST_FRAME = 300, 2500  # milliseconds


def film(agent: Learner, path: FilePath, unit: str, budget: int, frames: int) -> None:
    """Frames grow further apart, as most changes come early. All share one colour scale."""
    model = agent.env.model
    if model is None or model.layout is None:
        raise InputError(f"a GIF shows a grid, and {agent.env.name} is not one; plot it instead")
    if not str(path).lower().endswith(".gif"):
        raise InputError(f"cannot write {path}: a GIF's name must end in .gif")
    check_writable(path)
    marks = np.geomspace(max(budget, 1), 1 if unit == "episodes" else 10, count("frames", frames, 2, 200) - 1).round()
    stills = []
    for more in np.diff(np.unique([0, *np.minimum(marks, budget)]), prepend=0):
        agent.learn(**{unit: more})
        title = f"{type(agent).__name__} on {model.name}: {agent.episodes:,} episodes, {agent.steps:,} steps"
        stills.append((title, agent.world, agent.v, None if agent.settings.predicts else agent.policy))
    every_value = np.concatenate([v[model.reachable] for _, _, v, _ in stills])
    images = []
    for title, world, v, policy in stills:
        figure = new_figure(*picture_size(model))
        plt.close(figure)
        canvas, ax = FigureCanvasAgg(figure), figure.add_subplot()
        set_title(ax, title)
        GridPicture(ax, world, world.layout, v, policy, every_value).draw()
        figure.set_layout_engine("none")  # it has been laid out once already
        canvas.draw()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    with replacing(path) as draft:
        durations = [FRAME] * (len(images) - 1) + [LAST_FRAME]
        images[0].save(draft, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
