// The inputs, attributes and outputs of the ops that sum bilinear reads at given points.
//
// `weights` has shape [0] where there are none.
#include "cc/ops/register.h"

#define GRID_OPTIONS                       \
  Attr("levels: int >= 1")                 \
      .Attr("Tpoints: {float, double}")    \
      .Attr("align_corners: bool = false") \
      .Attr("padding: string = 'zeros'")   \
      .Attr("mode: string = 'bilinear'")

// Only `nearest` takes integers and bools.
REGISTER_ROI_OP("GridSample")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .GRID_OPTIONS.Attr("T: {half, bfloat16, float, double, bool, uint8, int32, int64}")
    .Attr("channels_first: bool = false")
    .Output("sums: T");

REGISTER_ROI_OP("GridSampleGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .GRID_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("GridSamplePointGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .GRID_OPTIONS.Attr(FEATURE_TYPE)
    .Output("by_points: Tpoints")
    .Output("by_weights: Tpoints");

#define ATTENTION_OPTIONS \
  Attr("levels: int >= 1").Attr("Tpoints: {float, double}").Attr("points_per_level: list(int) = []")

REGISTER_ROI_OP("DeformableAttention")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .ATTENTION_OPTIONS.Attr(FEATURE_TYPE)
    .Output("sums: T");

REGISTER_ROI_OP("DeformableAttentionGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .ATTENTION_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("DeformableAttentionPointGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .ATTENTION_OPTIONS.Attr(FEATURE_TYPE)
    .Output("by_points: Tpoints")
    .Output("by_weights: Tpoints");

#define IM2COL_OPTIONS                           \
  Attr("levels: int >= 1")                       \
      .Attr("Tpoints: {float, double}")          \
      .Attr("kernel_size: list(int)")            \
      .Attr("strides: list(int) = [1, 1]")       \
      .Attr("padding: list(int) = [0, 0]")       \
      .Attr("same: bool = false")                \
      .Attr("dilation_rate: list(int) = [1, 1]") \
      .Attr("modulated: bool = false")

REGISTER_ROI_OP("DeformColumns")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .IM2COL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("sums: T");

REGISTER_ROI_OP("DeformColumnsGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .IM2COL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("DeformColumnsPointGrad")
    .Input("features: levels * T")
    .Input("points: Tpoints")
    .Input("weights: Tpoints")
    .Input("upstream: T")
    .IM2COL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("by_points: Tpoints")
    .Output("by_weights: Tpoints");
