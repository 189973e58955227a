# mypy: allow-untyped-defs
"""Control from real steps alone."""

import numpy as np

import tdlab as td


@td.target
def mellowmax(q_next, omega=10.0):
    """Q-learning with a soft maximum, log(mean(exp(omega * Q))) / omega (Asadi and Littman 2017).

    It is the mean at `omega=0`, and nears the maximum as `omega` grows.

    Example:
        >>> agent = td.rules.mellowmax("cliff", omega=5, seed=0).learn(episodes=500)
    """
    if omega == 0:
        return q_next.mean()
    top = q_next.max() if omega > 0 else q_next.min()  # measured from this, exp cannot overflow
    return top + np.log(np.exp(omega * (q_next - top)).mean()) / omega


@td.rule(tables={"estimates": td.Table("estimators,state,action", "q0")})
def maxmin(step, q, estimates, rng, alpha, gamma, estimators=2):
    """Maxmin Q-learning (Lan and others 2020). Q is the least of several estimates, which curbs overestimation.

    Each step updates one of the `estimators`, chosen at random. With only one, this is Q-learning.

    Example:
        >>> agent = td.rules.maxmin("maximization-bias", estimators=4, seed=0).learn(episodes=300)
    """
    s, a, i = step.state, step.action, rng.integers(estimators)
    v_next = 0.0 if step.terminated else q[step.next_state].max()
    estimates[i, s, a] += alpha * (step.reward + gamma * v_next - estimates[i, s, a])
    q[s, a] = estimates[:, s, a].min()


def preferences(state, theta):
    return theta[state]


@td.rule(
    tables={"theta": "state,action", "discount": td.Table(1, fill=1.0, per_episode=True)},
    scores=preferences,
    exploration="softmax(1)",
)
def actor_critic(step, v, theta, discount, pi, gamma, alpha=0.1, actor_alpha=0.01, discounted=False):
    """One-step actor-critic (Sutton and Barto 13.5). The policy is a softmax of the preferences `theta`.

    `alpha` is the critic's step size. With `discounted`, the actor's step t of an episode counts gamma^t, as in the
    book. That is off by default, because the actor would then stop learning in a task that never ends.

    Example:
        >>> agent = td.rules.actor_critic("cliff", seed=0).learn(episodes=2000)
    """
    s, a = step.state, step.action
    delta = step.reward + (0.0 if step.terminated else gamma * v[step.next_state]) - v[s]
    v[s] += alpha * delta
    for b in range(len(pi)):
        theta[s, b] += actor_alpha * discount[0] * delta * ((b == a) - pi[b])  # the gradient of log pi(a | s)
    if discounted:
        discount[0] *= gamma
