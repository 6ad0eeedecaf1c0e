// Answers, inside JAX, the custom calls that TensorFlow's lowering has put into its program.
#include "cc/kernels/adapters/xla/call.h"

XLA_FFI_DEFINE_HANDLER_SYMBOL(roi_ops_on_host, roi::OnHost, roi::HostBinding());
XLA_FFI_DEFINE_HANDLER_SYMBOL(roi_ops_on_stream, roi::OnStream, roi::StreamBinding());
