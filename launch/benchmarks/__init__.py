"""Benchmarks as named protocols, and the figures published for them. Nothing here imports JAX."""

from .catalog import BENCHMARKS, find_benchmark, protocol_of_preset, protocol_of_run
from .protocol import Benchmark, Protocol, Scale

__all__ = ["BENCHMARKS", "Benchmark", "Protocol", "Scale", "find_benchmark", "protocol_of_preset", "protocol_of_run"]
