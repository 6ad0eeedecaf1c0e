"""The adapter for JAX. `_core/frameworks.py` imports it when the first JAX array arrives.

TensorFlow stays the one front end. It traces a function or a layer and lowers it to HLO, in which
each native op is a custom call. JAX compiles that into its own program, and calls our kernels.

arguments.py  Splits a call into arrays and what is fixed.
programs.py   Makes a JAX function of a TensorFlow one, with gradients and `vmap`.
sharding.py   Keeps a batch that is split over devices split.
devices.py    Registers the kernels with JAX, and says whether its devices can run them.
"""

from tf_roi_ops._jax.arguments import call
from tf_roi_ops._jax.devices import leave_gpu_memory_to_jax

__all__ = ["call", "leave_gpu_memory_to_jax"]
