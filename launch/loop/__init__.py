"""The one loop: collect a chunk, add it to replay, then sample, relabel, learn and write back."""
