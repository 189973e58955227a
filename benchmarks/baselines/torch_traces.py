"""Sarsa(λ) on a network in PyTorch, as tdlab does it: layer normalisation, and steps divided by g . g."""

import math
import random
import time

import torch
from torch import nn


def step_cart(state: list[float], action: int) -> tuple[list[float], bool]:
    """CartPole in plain floats, so that Gymnasium's own time is not counted against PyTorch."""
    x, speed, angle, spin = state
    sine, cosine = math.sin(angle), math.cos(angle)
    thrust = (20 * action - 10 + 0.05 * spin**2 * sine) / 1.1
    turning = (9.8 * sine - cosine * thrust) / (0.5 * (4 / 3 - 0.1 * cosine**2 / 1.1))
    pushing = thrust - 0.05 * turning * cosine / 1.1
    state = [x + 0.02 * speed, speed + 0.02 * pushing, angle + 0.02 * spin, spin + 0.02 * turning]
    return state, abs(state[0]) > 2.4 or abs(state[2]) > 0.2094


def steps_per_second(
    hidden: tuple[int, ...], steps: int, alpha: float, epsilon: float, gamma: float, lam: float
) -> float:
    torch.set_num_threads(1)
    layers: list[nn.Module] = []
    for inputs, outputs in zip((4, *hidden), hidden, strict=False):
        layers += [nn.Linear(inputs, outputs), nn.LayerNorm(outputs, elementwise_affine=False), nn.ReLU()]
    net, scale = nn.Sequential(*layers, nn.Linear(hidden[-1], 2)), 50.0
    weights, reach = list(net.parameters()), torch.tensor([2.4, 3, 0.21, 3.5])
    traces = [torch.zeros_like(w) for w in weights]

    def choose(state: list[float]) -> tuple[int, float]:
        with torch.no_grad():
            q = net(torch.tensor(state) / reach).tolist()
        action = random.randrange(2) if random.random() < epsilon else q.index(max(q))
        return action, scale * q[action]

    began, ended = time.perf_counter(), True
    for _ in range(steps):
        if ended:
            state = [random.uniform(-0.05, 0.05) for _ in range(4)]
            action = choose(state)[0]
            torch._foreach_zero_(traces)
        after, ended = step_cart(state, action)
        next_action, q_next = choose(after)
        output = net(torch.tensor(state) / reach)[action]
        gradient = torch.autograd.grad(output, weights)
        with torch.no_grad():
            error = 1 + gamma * q_next * (not ended) - scale * output.item()
            length = torch.stack(torch._foreach_norm(gradient)).square().sum().item()
            torch._foreach_mul_(traces, gamma * lam)
            torch._foreach_add_(traces, gradient, alpha=alpha / (scale * length))
            torch._foreach_add_(weights, traces, alpha=error)
        state, action = after, next_action
    return steps / (time.perf_counter() - began)
