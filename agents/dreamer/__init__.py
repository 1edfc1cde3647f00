"""The Dreamer family: one agent (`agent.py`), and the recipes that pick its parts (`recipes.py`)."""
