"""Finite MDPs as tables, and environments that sample from them."""
