"""Exact dynamic programming on a `TabularMDP`, with error bounds that count rounding."""
