/* The library has its own copy of the kernels, which must not meet that of libroi_kernels.so. */
{
  global: RegisterCustomOps;
  local: *;
};
