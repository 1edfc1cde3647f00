"""The model-free yardstick: one Q-learning agent (`agent.py`), and R2D2 and DQN as its recipes."""
