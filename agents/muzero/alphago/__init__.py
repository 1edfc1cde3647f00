"""AlphaGo (Silver et al. 2016): three stages of training on the common loop, and a search that uses them all."""
