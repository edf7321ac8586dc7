"""A small neural network calms a building in an earthquake.

plantloop train modal.toml
plantloop run modal.toml --report modal.html
"""
