"""Worked examples; `plantloop example` copies them."""
