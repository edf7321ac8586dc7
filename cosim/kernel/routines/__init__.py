"""The Numba source of the kernel. It is imported only to be compiled."""
