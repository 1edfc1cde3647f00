"""Running things."""
