# mypy: allow-untyped-defs
"""Off-policy prediction with linear features, V(s) = w . x(s). Without `features`, each state is its own feature."""

import tdlab as td

TRACE = td.Table("feature", per_episode=True)
CAUTIOUS = td.LinearDecay(0.005, 0.00005, steps=3_000_000)


@td.rule(tables={"z": TRACE, "followon": td.Table(1, per_episode=True)}, alpha=CAUTIOUS)
def emphatic_td(step, w, x, x_next, z, followon, rho, alpha, gamma, lam=0.5):
    """Emphatic TD(lambda), with equal interest in every state (Sutton, Mahmood and White 2016).

    The emphasis grows along an episode, so long episodes with gamma near 1 need a smaller `alpha`.

    Example:
        >>> agent = td.rules.emphatic_td("random-walk", lam=0.8, seed=0).learn(episodes=1000)
    """
    delta = step.reward + gamma * (w @ x_next) - w @ x
    f = 1 + gamma * followon[0]
    emphasis = lam + (1 - lam) * f
    z[:] = rho * (gamma * lam * z + emphasis * x)
    w += alpha * delta * z
    followon[0] = rho * f


@td.rule(tables={"z": TRACE, "h": "feature"}, alpha=td.LinearDecay(0.02, 0.0002, steps=3_000_000))
def tdc(step, w, x, x_next, z, h, rho, alpha, gamma, lam=0.0, eta=1.0):
    """TDC(lambda), which is also called GTD(lambda) (Maei 2011; Sutton and Barto 12.11).

    The second weights `h` have the step size eta * alpha.

    Example:
        >>> agent = td.rules.tdc("baird", alpha=0.005, eta=10, seed=0).learn(steps=1000)
    """
    delta = step.reward + gamma * (w @ x_next) - w @ x
    z[:] = rho * (gamma * lam * z + x)
    w += alpha * (delta * z - gamma * (1 - lam) * (z @ h) * x_next)
    h += eta * alpha * (delta * z - (h @ x) * x)


@td.rule(tables={"h": "feature"}, alpha=CAUTIOUS)
def tdrc(step, w, x, x_next, h, rho, alpha, gamma, beta=1.0):
    """TD with regularized corrections (Ghiassian and others 2020): TDC, with `beta` pulling its second weights to 0.

    Example:
        >>> agent = td.rules.tdrc("baird", seed=0).learn(steps=1000)
    """
    delta, expected_delta = step.reward + gamma * (w @ x_next) - w @ x, h @ x
    w += alpha * rho * (delta * x - gamma * expected_delta * x_next)
    h += alpha * ((rho * delta - expected_delta) * x - beta * h)


@td.rule(tables={"z": TRACE})
def vtrace(step, w, x, x_next, z, rho, alpha, gamma, lam=0.9, rho_bar=1.0, c_bar=1.0):
    """V-trace (Espeholt and others 2018), made online by a trace.

    The importance ratio is cut at `rho_bar` in the TD error, and at `c_bar` in the trace. The first cut lowers the
    variance, but what it learns is then the value of a policy between `policy` and `behavior`.

    Example:
        >>> agent = td.rules.vtrace("random-walk", seed=0).learn(episodes=1000)
    """
    delta = step.reward + gamma * (w @ x_next) - w @ x
    z += x
    w += alpha * min(rho_bar, rho) * delta * z
    z *= gamma * lam * min(c_bar, rho)
