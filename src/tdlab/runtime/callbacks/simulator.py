"""The Python side of a simulator that the compiled loop steps."""

from tdlab.engine.worlds.callbacks import Simulated
from tdlab.envs.simulator import Simulator
from tdlab.envs.stepping import Stepper, twin_of
from tdlab.runtime.callbacks.base import Caller, tell_route
from tdlab.runtime.layout import Layout
from tdlab.usercode.twin import Twin, open_generator


class SimulatorCaller(Caller):
    def __init__(self, env: Simulator, layout: Layout) -> None:
        super().__init__(layout.callbacks)
        self.env, self.twin, self.mask = env, refresh(env), env.mask
        if layout.masks and env.masked:
            layout.masks.allow(slice(None), env.mask)
        stepper = Stepper(env, self.twin, *open_generator())
        plain = layout.callbacks.expose(stepper.callback(self.errors, plain=True))
        self.part = Simulated(plain, plain, stepper.words, stepper.reward)
        if self.twin:
            self.plain_part, checked = self.part, layout.callbacks.expose(stepper.callback(self.errors))
            self.part = Simulated(self.twin.address, checked, stepper.words, stepper.reward)

    def is_stale(self) -> bool:
        return refresh(self.env) is not self.twin or self.env.mask is not self.mask


def refresh(env: Simulator) -> Twin | None:
    """Bring a simulator's legal actions, its twin and its route up to date."""
    env.read_legal()
    twin = twin_of(env)
    env.compiled, env.allocates = bool(twin), bool(twin and twin.allocates)
    env.route = "compiled" if twin else f"stepped in Python, as {env.code.obstacle}"
    tell_route(env)
    return twin
