// The inputs, attributes and outputs of the ops that sum bilinear reads at given points.
#include "cc/ops/register.h"

// `weights` has shape [0] where there are none.
#define POINT_OP(name)               \
  REGISTER_ROI_OP(name)              \
      .Input("features: levels * T") \
      .Input("points: Tpoints")      \
      .Input("weights: Tpoints")     \
      .Attr("levels: int >= 1")      \
      .Attr("Tpoints: {float, double}")
#define GRID_OP(name)                      \
  POINT_OP(name)                           \
      .Attr("align_corners: bool = false") \
      .Attr("padding: string = 'zeros'")   \
      .Attr("mode: string = 'bilinear'")
#define ATTENTION_OP(name) POINT_OP(name).Attr("points_per_level: list(int) = []")
#define IM2COL_OP(name)                          \
  POINT_OP(name)                                 \
      .Attr("kernel_size: list(int)")            \
      .Attr("strides: list(int) = [1, 1]")       \
      .Attr("padding: list(int) = [0, 0]")       \
      .Attr("same: bool = false")                \
      .Attr("dilation_rate: list(int) = [1, 1]") \
      .Attr("modulated: bool = false")

#define SUMS Attr(FEATURE_TYPE).Output("sums: T")
#define BY_MAPS Attr(FEATURE_TYPE).Input("upstream: T").Output("gradients: levels * T")
#define BY_POINTS \
  Attr(FEATURE_TYPE).Input("upstream: T").Output("by_points: Tpoints").Output("by_weights: Tpoints")

// Only `nearest` takes integers and bools.
GRID_OP("GridSample")
    .Attr("T: {half, bfloat16, float, double, bool, uint8, int32, int64}")
    .Output("sums: T");
GRID_OP("GridSampleGrad").BY_MAPS;
GRID_OP("GridSamplePointGrad").BY_POINTS;

ATTENTION_OP("DeformableAttention").SUMS;
ATTENTION_OP("DeformableAttentionGrad").BY_MAPS;
ATTENTION_OP("DeformableAttentionPointGrad").BY_POINTS;

IM2COL_OP("DeformColumns").SUMS;
IM2COL_OP("DeformColumnsGrad").BY_MAPS;
IM2COL_OP("DeformColumnsPointGrad").BY_POINTS;
