"""A purely data-driven hysteresis model: an LSTM from displacement to force, for one test."""

import numpy as np
import torch

_POINTS = 300
_WIDTH = 32
_EPOCHS = 400


def predicted_force(u, travel, early_force):
    """Train on the rows that `early_force` covers, and return the force at every row."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    count = len(early_force)
    reach, strength = np.abs(u[:count]).max(), np.abs(early_force).max()
    even = np.arange(0, travel[-1], travel[count - 1] / _POINTS)
    path = np.interp(even, travel, u) / reach
    moves = np.diff(path, prepend=0)
    x = torch.tensor(np.c_[path, moves / np.abs(moves).max()], dtype=torch.float32)[None]
    y = torch.tensor(np.interp(even[:_POINTS], travel[:count], early_force) / strength).float()
    cell, head = torch.nn.LSTM(2, _WIDTH, batch_first=True), torch.nn.Linear(_WIDTH, 1)
    optimiser = torch.optim.Adam([*cell.parameters(), *head.parameters()])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, _EPOCHS)
    for _ in range(_EPOCHS):
        optimiser.zero_grad()
        ((head(cell(x[:, :_POINTS])[0]).ravel() - y) ** 2).mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return strength * np.interp(travel, even, head(cell(x)[0]).ravel().numpy())
