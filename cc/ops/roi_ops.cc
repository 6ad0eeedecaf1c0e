// The inputs, attributes and outputs of the ops that pool boxes from feature maps.
#include "cc/ops/register.h"

// The ops of one method have the same attributes and the same first inputs.
#define POOLING_OP(name)             \
  REGISTER_ROI_OP(name)              \
      .Input("features: levels * T") \
      .Input("boxes: Tboxes")        \
      .Input("batch_indices: int64") \
      .Attr("levels: int >= 1")      \
      .Attr(BOX_TYPE)                \
      .Attr("output_size: list(int)")
#define SAMPLING Attr("sampling_ratio: int = 0").Attr("aligned: bool = true")
#define ROI_POOL_OP(name) POOLING_OP(name).Attr("spatial_scale: string = '1'")
#define ROI_ALIGN_OP(name) ROI_POOL_OP(name).SAMPLING.Attr("mode: string = 'avg'")
#define PS_ROI_ALIGN_OP(name) ROI_ALIGN_OP(name).Attr("group_size: list(int)")
#define PS_ROI_POOL_OP(name)         \
  ROI_POOL_OP(name)                  \
      .Attr("mode: string = 'avg'")  \
      .Attr("group_size: list(int)") \
      .Attr("convention: string = 'chainercv'")
// With `check_strides`, the op refuses maps whose sizes contradict their strides.
#define PYRAMID_OP(name)                       \
  POOLING_OP(name)                             \
      .Attr("strides: string")                 \
      .Attr("canonical_size: string = '224'")  \
      .Attr("canonical_stride: string = '16'") \
      .Attr("check_strides: bool = false")     \
      .SAMPLING

// An op's role adds the rest. `argmax` has shape [0] where there is none. With `as_gradient`, the
// op computes a second derivative, to which a diverged box gives 0 and not NaN.
#define ROI_FORWARD                        \
  Attr(FEATURE_TYPE)                       \
      .Attr("return_argmax: bool = false") \
      .Attr("as_gradient: bool = false")   \
      .Output("pooled: T")                 \
      .Output("argmax: int32")
#define ROI_FORWARD_OF_BYTES Attr("T: {uint8}").Output("pooled: float").Output("argmax: int32")
#define ROI_MAP_GRADIENT \
  Attr(FEATURE_TYPE).Input("upstream: T").Input("argmax: int32").Output("gradients: levels * T")
#define ROI_AT_ARGMAX Attr(FEATURE_TYPE).Input("argmax: int32").Output("pooled: T")
#define ROI_BOX_GRADIENT Attr(FEATURE_TYPE).Input("upstream: T").Output("gradient: Tboxes")

ROI_ALIGN_OP("RoiAlign").ROI_FORWARD;
ROI_ALIGN_OP("RoiAlignOfBytes").ROI_FORWARD_OF_BYTES;
ROI_ALIGN_OP("RoiAlignGrad").ROI_MAP_GRADIENT;
ROI_ALIGN_OP("RoiAlignAtArgmax").ROI_AT_ARGMAX;
ROI_ALIGN_OP("RoiAlignBoxGrad").ROI_BOX_GRADIENT;

PYRAMID_OP("MultilevelRoiAlign").ROI_FORWARD;
PYRAMID_OP("MultilevelRoiAlignGrad").ROI_MAP_GRADIENT;
PYRAMID_OP("MultilevelRoiAlignBoxGrad").ROI_BOX_GRADIENT;

PS_ROI_ALIGN_OP("PsRoiAlign").ROI_FORWARD;
PS_ROI_ALIGN_OP("PsRoiAlignGrad").ROI_MAP_GRADIENT;
PS_ROI_ALIGN_OP("PsRoiAlignAtArgmax").ROI_AT_ARGMAX;

ROI_POOL_OP("RoiPool").ROI_FORWARD;
// With `find_argmax`, the op is given no argmax, and finds the winners in `features`.
ROI_POOL_OP("RoiPoolGrad").Attr("find_argmax: bool = false").ROI_MAP_GRADIENT;
ROI_POOL_OP("RoiPoolAtArgmax").ROI_AT_ARGMAX;

PS_ROI_POOL_OP("PsRoiPool").ROI_FORWARD;
PS_ROI_POOL_OP("PsRoiPoolGrad").ROI_MAP_GRADIENT;
PS_ROI_POOL_OP("PsRoiPoolAtArgmax").ROI_AT_ARGMAX;

ROI_ALIGN_OP("RotatedRoiAlign").Attr("box_format: string").ROI_FORWARD;
ROI_ALIGN_OP("RotatedRoiAlignOfBytes").Attr("box_format: string").ROI_FORWARD_OF_BYTES;
ROI_ALIGN_OP("RotatedRoiAlignGrad").Attr("box_format: string").ROI_MAP_GRADIENT;

PYRAMID_OP("RotatedMultilevelRoiAlign").Attr("box_format: string").ROI_FORWARD;
PYRAMID_OP("RotatedMultilevelRoiAlignGrad").Attr("box_format: string").ROI_MAP_GRADIENT;

// Which image a box belongs to. `function` is the public function that errors should name.

REGISTER_ROI_OP("IndicesFromCounts")
    .Input("features: T")
    .Input("boxes: Tboxes")
    .Input("counts: int64")
    .Input("box_count: int64")
    .Attr("T: {half, bfloat16, float, double, uint8}")
    .Attr(BOX_TYPE)
    .Attr("source: string")
    .Attr("function: string")
    .Output("batch_indices: int64");

REGISTER_ROI_OP("IndicesFromColumn")
    .Input("boxes: Tboxes")
    .Attr(BOX_TYPE)
    .Attr("function: string")
    .Output("batch_indices: int64");
