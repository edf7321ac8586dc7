"""Neuro-control: a small network learns, from many random starts, to calm an excited plant."""
