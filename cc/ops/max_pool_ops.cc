// The inputs, attributes and outputs of max pooling with a mask, and of its inverse.
#include "cc/ops/register.h"

#define WINDOW_OP(name)                    \
  REGISTER_ROI_OP(name)                    \
      .Input("features: T")                \
      .Attr(FEATURE_TYPE)                  \
      .Attr("pool_size: list(int)")        \
      .Attr("strides: list(int)")          \
      .Attr("padding: list(int) = [0, 0]") \
      .Attr("same: bool = false")          \
      .Attr("ceil_mode: bool = false")

WINDOW_OP("MaxPoolWithMask").Output("values: T").Output("mask: int32");
WINDOW_OP("MaxPoolWithMaskGrad").Input("upstream: T").Input("mask: int32").Output("gradient: T");
WINDOW_OP("MaxPoolWithMaskAtArgmax").Input("mask: int32").Output("values: T");

// `extent` is empty, of shape [H, W, 0].
REGISTER_ROI_OP("MaxUnpool")
    .Input("values: T")
    .Input("mask: int32")
    .Input("extent: float")
    .Attr(FEATURE_TYPE)
    .Output("unpooled: T");

REGISTER_ROI_OP("MaxUnpoolGrad")
    .Input("upstream: T")
    .Input("mask: int32")
    .Attr(FEATURE_TYPE)
    .Output("gradient: T");
