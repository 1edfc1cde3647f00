"""Linear expectation models, and Dyna with them."""
