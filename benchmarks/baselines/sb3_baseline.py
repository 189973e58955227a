"""Steps per second of Stable-Baselines3's DQN on Gymnasium's own environment."""

import time

import torch
from stable_baselines3 import DQN

import tdlab as td


def steps_per_second(task: str, network: td.MLP, steps: int, alpha: float, epsilon: float, gamma: float) -> float:
    torch.set_num_threads(1)
    model = DQN(
        "MlpPolicy",
        task,
        policy_kwargs={"net_arch": list(network.hidden)},
        batch_size=network.batch,
        buffer_size=network.replay,
        train_freq=network.every,
        gradient_steps=1,
        learning_starts=network.warm_up,
        target_update_interval=network.target_every,
        learning_rate=alpha,
        exploration_initial_eps=epsilon,
        exploration_final_eps=epsilon,
        gamma=gamma,
        device="cpu",
        seed=0,
    )
    began = time.perf_counter()
    model.learn(steps)
    return steps / (time.perf_counter() - began)
