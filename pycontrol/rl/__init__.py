"""A scenario as a task for reinforcement learning, and as Gymnasium environments."""
