"""What a picture needs of the thing that it shows. Agents, studies, fits and contests have these members."""

from typing import TYPE_CHECKING, Any, Protocol

from tdlab.plots.style import Array

if TYPE_CHECKING:
    import pandas as pd


class Learner(Protocol):
    batch: Any

    @property
    def env(self) -> Any: ...
    @property
    def settings(self) -> Any: ...
    @property
    def steps(self) -> int: ...
    @property
    def episodes(self) -> int: ...
    @property
    def v(self) -> Array: ...
    @property
    def policy(self) -> Array: ...
    @property
    def history(self) -> "pd.DataFrame": ...
    @property
    def curve(self) -> "pd.DataFrame": ...
    def learn(self, steps: int | None = None, episodes: int | None = None) -> Any: ...


class Study(Protocol):
    settings: "pd.DataFrame"
    curves: "pd.DataFrame"
    axes: list[str]
    unit: str
    continuing: list[bool]

    @property
    def default_metric(self) -> str: ...
    def ranking(self, metric: str | None = None) -> "pd.DataFrame": ...


class Fit(Protocol):
    @property
    def title(self) -> str: ...
    @property
    def rows(self) -> int: ...
    @property
    def states(self) -> int: ...
    @property
    def table(self) -> "pd.DataFrame": ...
    def most_visited(self, states: int) -> "pd.DataFrame": ...


class Contest(Protocol):
    game: Any
    runs: "pd.DataFrame"

    def deviation(self, player: int = 0, action: int | None = None) -> "pd.DataFrame": ...
