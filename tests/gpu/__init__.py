"""Checks of the CUDA build that need no GPU. tests/gpu_check/ runs on a real one."""
