"""Episodes stepped in Python, each from a seed of its own, so that two policies can meet the same luck."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.gym.bridge import Bridge
from tdlab.errors import InputError, as_reward
from tdlab.exact.policies import as_probabilities
from tdlab.exact.rules import is_function_or_dict


class Episode(NamedTuple):
    total: float
    discounted: float
    steps: int
    terminated: bool


def play(policy: Any, env: Any, seed: int, cap: int, gamma: float) -> Episode:
    """`policy` is an agent, a function, a dict or a table."""
    choose, total, discounted = _chooser(policy, env, np.random.default_rng([seed, 1])), 0.0, 0.0
    with env.drawing_from(seed):
        state, info = env.reset(seed=seed)
        for step in range(cap):
            action = choose(state, env.legal_now(info) if isinstance(env, Bridge) and env.masked else None)
            column = env.action_index(int(action) if isinstance(action, bool | np.bool_) else action)
            if (mask := info.get("action_mask") if env.mask is not None else None) is not None and not mask[column]:
                raise InputError(f"the policy takes action {action!r} in state {state!r}, where it is not legal")
            sent = env.action_sent(column) if isinstance(env, Bridge) else env.action_at(column)
            state, reward, terminated, truncated, info = env.step(sent)
            reward = as_reward(reward)
            total, discounted = total + reward, discounted + gamma**step * reward
            if terminated or truncated:
                break
    return Episode(total, discounted, step + 1, bool(terminated))


def _chooser(policy: Any, env: Any, rng: np.random.Generator) -> Callable[[Any, Any], Any]:
    if hasattr(policy, "act"):
        return lambda state, mask: policy.act(state, greedy=True, **({} if mask is None else {"mask": mask}))
    if isinstance(policy, Mapping):
        by_row = {env.state_index(state): action for state, action in policy.items()}

        def look_up(state: Any, mask: Any) -> Any:
            if (row := env.state_index(state)) not in by_row:
                raise InputError(f"the policy has no action for state {state!r}")
            return by_row[row]

        return look_up
    if is_function_or_dict(policy):
        return lambda state, mask: policy(state)
    if env.continuous or env.grows:
        raise InputError(f"{env.name} has no table of states, so a policy for it must be a function")
    table = as_probabilities(policy, env.legal_pairs())
    return lambda state, mask: env.action_at(int(rng.choice(env.n_actions, p=table[env.state_index(state)])))
