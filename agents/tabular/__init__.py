"""Learners with one entry for each state: Q-learning, Dyna-Q, and learning over options."""
