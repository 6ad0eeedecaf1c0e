// The inputs, attributes and outputs of the ops that pool boxes from feature maps.
//
// `argmax` has shape [0] where there is none. With `as_gradient`, an op computes a second
// derivative, to which a diverged box gives 0 and not NaN.
#include "cc/ops/register.h"

// A gradient hands its op's options on, so the ops of one method share them.
#define ROI_ALIGN_OPTIONS                  \
  Attr("levels: int >= 1")                 \
      .Attr(BOX_TYPE)                      \
      .Attr("output_size: list(int)")      \
      .Attr("spatial_scale: string = '1'") \
      .Attr("sampling_ratio: int = 0")     \
      .Attr("aligned: bool = true")        \
      .Attr("mode: string = 'avg'")

REGISTER_ROI_OP("RoiAlign")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("RoiAlignOfBytes")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .ROI_ALIGN_OPTIONS.Attr("T: {uint8}")
    .Output("pooled: float")
    .Output("argmax: int32");

REGISTER_ROI_OP("RoiAlignGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("RoiAlignAtArgmax")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("argmax: int32")
    .ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Output("pooled: T");

REGISTER_ROI_OP("RoiAlignBoxGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradient: Tboxes");

REGISTER_ROI_OP("RotatedRoiAlign")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .ROI_ALIGN_OPTIONS.Attr("box_format: string")
    .Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("RotatedRoiAlignOfBytes")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .ROI_ALIGN_OPTIONS.Attr("box_format: string")
    .Attr("T: {uint8}")
    .Output("pooled: float")
    .Output("argmax: int32");

REGISTER_ROI_OP("RotatedRoiAlignGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .ROI_ALIGN_OPTIONS.Attr("box_format: string")
    .Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

// With `check_strides`, an op refuses maps whose sizes contradict their strides.
#define PYRAMID_OPTIONS                        \
  Attr("levels: int >= 1")                     \
      .Attr(BOX_TYPE)                          \
      .Attr("output_size: list(int)")          \
      .Attr("strides: string")                 \
      .Attr("canonical_size: string = '224'")  \
      .Attr("canonical_stride: string = '16'") \
      .Attr("check_strides: bool = false")     \
      .Attr("sampling_ratio: int = 0")         \
      .Attr("aligned: bool = true")

REGISTER_ROI_OP("MultilevelRoiAlign")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .PYRAMID_OPTIONS.Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("MultilevelRoiAlignGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .PYRAMID_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("MultilevelRoiAlignBoxGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .PYRAMID_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradient: Tboxes");

REGISTER_ROI_OP("RotatedMultilevelRoiAlign")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .PYRAMID_OPTIONS.Attr("box_format: string")
    .Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("RotatedMultilevelRoiAlignGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .PYRAMID_OPTIONS.Attr("box_format: string")
    .Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

#define PS_ROI_ALIGN_OPTIONS               \
  Attr("levels: int >= 1")                 \
      .Attr(BOX_TYPE)                      \
      .Attr("output_size: list(int)")      \
      .Attr("spatial_scale: string = '1'") \
      .Attr("sampling_ratio: int = 0")     \
      .Attr("aligned: bool = true")        \
      .Attr("mode: string = 'avg'")        \
      .Attr("group_size: list(int)")

REGISTER_ROI_OP("PsRoiAlign")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .PS_ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("PsRoiAlignGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .PS_ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("PsRoiAlignAtArgmax")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("argmax: int32")
    .PS_ROI_ALIGN_OPTIONS.Attr(FEATURE_TYPE)
    .Output("pooled: T");

#define ROI_POOL_OPTIONS              \
  Attr("levels: int >= 1")            \
      .Attr(BOX_TYPE)                 \
      .Attr("output_size: list(int)") \
      .Attr("spatial_scale: string = '1'")

REGISTER_ROI_OP("RoiPool")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .ROI_POOL_OPTIONS.Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

// With `find_argmax`, the op is given no argmax, and finds the winners in `features`.
REGISTER_ROI_OP("RoiPoolGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .ROI_POOL_OPTIONS.Attr("find_argmax: bool = false")
    .Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("RoiPoolAtArgmax")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("argmax: int32")
    .ROI_POOL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("pooled: T");

#define PS_ROI_POOL_OPTIONS                \
  Attr("levels: int >= 1")                 \
      .Attr(BOX_TYPE)                      \
      .Attr("output_size: list(int)")      \
      .Attr("spatial_scale: string = '1'") \
      .Attr("mode: string = 'avg'")        \
      .Attr("group_size: list(int)")       \
      .Attr("convention: string = 'chainercv'")

REGISTER_ROI_OP("PsRoiPool")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .PS_ROI_POOL_OPTIONS.Attr(FEATURE_TYPE)
    .Attr("return_argmax: bool = false")
    .Attr("as_gradient: bool = false")
    .Output("pooled: T")
    .Output("argmax: int32");

REGISTER_ROI_OP("PsRoiPoolGrad")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("upstream: T")
    .Input("argmax: int32")
    .PS_ROI_POOL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("gradients: levels * T");

REGISTER_ROI_OP("PsRoiPoolAtArgmax")
    .Input("features: levels * T")
    .Input("boxes: Tboxes")
    .Input("batch_indices: int64")
    .Input("argmax: int32")
    .PS_ROI_POOL_OPTIONS.Attr(FEATURE_TYPE)
    .Output("pooled: T");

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
