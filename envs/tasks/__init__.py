"""Small tasks written in JAX, which run inside the compiled loop."""
