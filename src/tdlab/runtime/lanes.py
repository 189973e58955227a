"""How the runs of a batch share a core. It changes their speed, and never their results."""

from tdlab.engine.loop import LANES, FarLanes, Lanes
from tdlab.engine.values.rows import Wide
from tdlab.engine.worlds.model import Model
from tdlab.jit import Part, fixed
from tdlab.runtime.assembly import Assembly

MANY_STATES = 10_000  # past which a step mostly waits for memory


def lanes_for(parts: Assembly, world: Part) -> Lanes | FarLanes:
    """A run goes alone if its own steps keep the core busy, as others would only crowd it out of the cache."""
    settings, is_far = parts.settings, parts.states > MANY_STATES
    has_wide_rows = isinstance(parts.shape, Wide) and not settings.predicts
    if parts.runs == 1 or settings.trace or settings.planning or (has_wide_rows and not is_far):
        return Lanes(fixed(1))
    is_one_table = not settings.features and hasattr(parts.values, "cell")
    return (FarLanes if is_far and is_one_table and isinstance(world, Model) else Lanes)(fixed(LANES))
