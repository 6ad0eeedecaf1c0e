/* Only the two handlers, so that nothing clashes with the copies of XLA in jaxlib and TensorFlow. */
{
  global: roi_ops_on_host; roi_ops_on_stream;
  local: *;
};
