"""Models that leave something out: value-equivalent models of low rank, and partial models."""
