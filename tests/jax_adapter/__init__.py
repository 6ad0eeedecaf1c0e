"""The adapter for JAX. `make jax` runs these, with JAX installed and as Keras's back end."""
