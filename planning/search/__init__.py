"""Batched tree search with mctx's types and rules, on mctx's engine or on a loop-free one.

Shapes: `B` roots, `N` nodes in each tree, `A` actions, `K` leaves expanded per root at once, `D` depths.
"""
