/* What libroi_kernels.so exports: the symbols marked ROI_API. The standard library's templates would
   be exported too, and another library could then bind to a copy that was compiled for AVX. */
{
  global: roi_ops_*; _ZN3roi*; _ZNK3roi*;
  local: *;
};
