"""Finds the releases of two or more libraries that cannot work together, without importing any of them."""
