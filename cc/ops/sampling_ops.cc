// The inputs, attributes and outputs of the ops that sum bilinear reads at given points.
#include "cc/ops/register.h"

// `weights` has shape [0] where there are none.
#define POINT_OP(name)               \
  REGISTER_ROI_OP(name)              \
      .Input("features: levels * T") \
      .Input("points: Tpoints")      \
      .Input("weights: Tpoints")     \
      .Attr("levels: int >= 1")      \
      .Attr(FEATURE_TYPE)            \
      .Attr("Tpoints: {float, double}")
#define GRID_OP(name) \
  POINT_OP(name).Attr("align_corners: bool = false").Attr("padding: string = 'zeros'")
#define ATTENTION_OP(name) POINT_OP(name).Attr("points_per_level: list(int) = []")
#define IM2COL_OP(name)                          \
  POINT_OP(name)                                 \
      .Attr("kernel_size: list(int)")            \
      .Attr("strides: list(int) = [1, 1]")       \
      .Attr("padding: list(int) = [0, 0]")       \
      .Attr("same: bool = false")                \
      .Attr("dilation_rate: list(int) = [1, 1]") \
      .Attr("modulated: bool = false")

#define BY_MAPS Input("upstream: T").Output("gradients: levels * T")
#define BY_POINTS Input("upstream: T").Output("by_points: Tpoints").Output("by_weights: Tpoints")

GRID_OP("GridSample").Output("sums: T");
GRID_OP("GridSampleGrad").BY_MAPS;
GRID_OP("GridSamplePointGrad").BY_POINTS;

ATTENTION_OP("DeformableAttention").Output("sums: T");
ATTENTION_OP("DeformableAttentionGrad").BY_MAPS;
ATTENTION_OP("DeformableAttentionPointGrad").BY_POINTS;

IM2COL_OP("DeformColumns").Output("sums: T");
IM2COL_OP("DeformColumnsGrad").BY_MAPS;
IM2COL_OP("DeformColumnsPointGrad").BY_POINTS;
