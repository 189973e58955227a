"""Gymnasium's classic control tasks, where compiled laws may stand in. Every constant is read from the instance."""

from typing import Any

from tdlab.envs.gym.models import class_of, layers, why_not_itself

_LAWS = {
    "gymnasium.envs.classic_control.mountain_car.MountainCarEnv": "MountainCar",
    "gymnasium.envs.classic_control.cartpole.CartPoleEnv": "CartPole",
    "gymnasium.envs.classic_control.acrobot.AcrobotEnv": "Acrobot",
}


def laws_of(env: Any) -> Any:
    """The engine's laws for it, or None."""
    core = layers(env)[-1]
    if class_of(core) not in _LAWS or why_not_itself(env) or core.render_mode == "human":
        return None
    from tdlab.envs.builtin import classic_control

    laws = getattr(classic_control, _LAWS[class_of(core)])
    known = {name.lower().lstrip("_"): getattr(core, name) for name in [*vars(type(core)), *vars(core)]}
    known |= {"euler": known.get("kinematics_integrator") == "euler", "book": known.get("book_or_nips") != "nips"}
    torques = tuple(map(float, known.get("avail_torque", ())))
    if core.action_space.n != (len(torques) or (2 if laws is classic_control.CartPole else 3)):
        return None
    return laws(*(torques if field == "torques" else float(known[field]) for field in laws._fields))
