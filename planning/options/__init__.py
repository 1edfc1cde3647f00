"""Options: their models, composition, and planning with landmarks."""
