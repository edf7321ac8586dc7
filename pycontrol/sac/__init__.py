"""Soft Actor-Critic: the recipe, its compiled policy, and its training in torch."""
