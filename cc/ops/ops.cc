// The inputs, attributes and outputs of all ops.
#include "cc/kernels/region/op_list.h"
#include "cc/ops/register.h"

#define BOX_FORMAT .Attr("box_format: string = 'xyxy'")

// Region ops. The ops of one method have the same attributes and the same first inputs.

#define SCALE .Attr("spatial_scale: string = '1'")
#define MODE .Attr("mode: string = 'avg'")
#define SAMPLING .Attr("sampling_ratio: int = 0").Attr("aligned: bool = true")
#define GROUPS .Attr("group_size: list(int)")
#define PYRAMID                               \
  .Attr("strides: string")                    \
      .Attr("canonical_size: string = '224'") \
      .Attr("canonical_stride: string = '16'")

#define METHOD_RoiAlign SCALE SAMPLING MODE
#define METHOD_MultilevelRoiAlign PYRAMID SAMPLING
#define METHOD_RotatedRoiAlign METHOD_RoiAlign.Attr("box_format: string")
#define METHOD_RotatedMultilevelRoiAlign METHOD_MultilevelRoiAlign.Attr("box_format: string")
#define METHOD_PsRoiAlign SCALE SAMPLING MODE GROUPS
#define METHOD_RoiPool SCALE
#define METHOD_PsRoiPool SCALE MODE GROUPS.Attr("convention: string = 'chainercv'")

// `argmax` has shape [0] where there is none. `as_gradient` gives 0 for a diverged box.
#define ROLE_Forward                       \
  .Attr(FEATURE_TYPE)                      \
      .Attr("return_argmax: bool = false") \
      .Attr("as_gradient: bool = false")   \
      .Output("pooled: T")                 \
      .Output("argmax: int32")
#define ROLE_OfBytes .Attr("T: {uint8}").Output("pooled: float").Output("argmax: int32")
#define ROLE_MapGradient \
  .Attr(FEATURE_TYPE).Input("upstream: T").Input("argmax: int32").Output("gradients: levels * T")
#define ROLE_AtArgmax .Attr(FEATURE_TYPE).Input("argmax: int32").Output("pooled: T")
#define ROLE_BoxGradient .Attr(FEATURE_TYPE).Input("upstream: T").Output("gradient: Tboxes")

#define REGION_OP(method, role, suffix, function) \
  REGISTER_ROI_OP(#method suffix)                 \
      .Input("features: levels * T")              \
      .Input("boxes: Tboxes")                     \
      .Input("batch_indices: int64")              \
      .Attr("levels: int >= 1")                   \
      .Attr(BOX_TYPE)                             \
      .Attr("output_size: list(int)") METHOD_##method ROLE_##role;

ROI_FOR_EACH_REGION_OP(REGION_OP)
REGION_OP(RotatedRoiAlign, Forward, "", _)
REGION_OP(RotatedRoiAlign, OfBytes, "OfBytes", _)
REGION_OP(RotatedRoiAlign, MapGradient, "Grad", _)
REGION_OP(RotatedMultilevelRoiAlign, Forward, "", _)
REGION_OP(RotatedMultilevelRoiAlign, MapGradient, "Grad", _)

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

// For channels_first.

REGISTER_ROI_OP("MoveChannels")
    .Input("features: T")
    .Attr(FEATURE_TYPE)
    .Attr("to_front: bool")
    .Output("moved: T");

// Box ops.

// With `ragged`, `row_starts` cuts boxes1 into a list for each image. Otherwise it has shape [0].
#define IOU_OP(name)                \
  REGISTER_ROI_OP(name)             \
      .Input("boxes1: Tboxes")      \
      .Input("boxes2: Tboxes")      \
      .Input("row_starts: int64")   \
      .Attr("ragged: bool = false") \
      .Attr(BOX_TYPE)               \
      .Attr("mode: string = 'iou'") \
      .Attr("paired: bool = false") \
      .Attr("offset: int = 0") BOX_FORMAT

IOU_OP("BoxIou").Output("overlaps: Tboxes");
IOU_OP("BoxIouGrad").Input("upstream: Tboxes").Attr("argument: string").Output("gradient: Tboxes");

REGISTER_ROI_OP("MatchBoxes")
    .Input("boxes: Tboxes")
    .Input("targets: Tboxes")
    .Attr(BOX_TYPE)
    .Attr("positive_threshold: string = '0.5'")
    .Attr("negative_threshold: string = '0.5'")
    .Attr("keep_best: bool = false")
    .Output("indices: int32")
    .Output("iou: Tboxes") BOX_FORMAT;

// `classes` has shape [0] unless `class_aware` is set.
#define NMS_OP(name)                     \
  REGISTER_ROI_OP(name)                  \
      .Input("boxes: Tboxes")            \
      .Input("scores: Tscores")          \
      .Input("classes: int64")           \
      .Attr(BOX_TYPE)                    \
      .Attr("Tscores: {float, double}")  \
      .Attr("max_output_size: int")      \
      .Attr("class_aware: bool = false") \
      .Output("indices: int32")          \
      .Output("count: int32") BOX_FORMAT

#define MULTICLASS_NMS_OP(name)        \
  REGISTER_ROI_OP(name)                \
      .Input("boxes: Tboxes")          \
      .Input("scores: Tboxes")         \
      .Attr(BOX_TYPE)                  \
      .Attr("max_output_size: int")    \
      .Attr("max_per_class: int")      \
      .Attr("method: string = 'hard'") \
      .Attr("sigma: string = '0.5'")   \
      .Output("kept_boxes: Tboxes")    \
      .Output("kept_scores: Tboxes")   \
      .Output("classes: int32")        \
      .Output("indices: int32")        \
      .Output("count: int32") BOX_FORMAT

#define FIXED_THRESHOLDS \
  .Attr("iou_threshold: string = '0.5'").Attr("score_threshold: string = '-inf'")
#define RUN_TIME_THRESHOLDS .Input("iou_threshold: double").Input("score_threshold: double")

NMS_OP("Nms") FIXED_THRESHOLDS;
NMS_OP("NmsAtRunTime") RUN_TIME_THRESHOLDS;
MULTICLASS_NMS_OP("MulticlassNms") FIXED_THRESHOLDS;
MULTICLASS_NMS_OP("MulticlassNmsAtRunTime") RUN_TIME_THRESHOLDS;

// Masks of objects.

REGISTER_ROI_OP("CropMasks")
    .Input("masks: T")
    .Input("boxes: float")
    .Input("indices: int64")
    .Attr("T: {bool, uint8, half, bfloat16, float, double}")
    .Attr("output_size: list(int)")
    .Output("crops: float");

// `extent` is empty, of shape [H, W, 0].
#define PASTE_OP(name)        \
  REGISTER_ROI_OP(name)       \
      .Input("masks: T")      \
      .Input("boxes: Tboxes") \
      .Input("extent: float") \
      .Attr(FEATURE_TYPE)     \
      .Attr(BOX_TYPE)

PASTE_OP("PasteMasks").Attr("threshold: string = '0.5'").Output("pasted: bool");
PASTE_OP("PasteMaskValues").Output("pasted: T");

// Sums of bilinear reads at points. `weights` has shape [0] where there are none.

#define POINT_OP(name, attrs)        \
  REGISTER_ROI_OP(name)              \
      .Input("features: levels * T") \
      .Input("points: Tpoints")      \
      .Input("weights: Tpoints")     \
      .Attr("levels: int >= 1")      \
      .Attr(FEATURE_TYPE)            \
      .Attr("Tpoints: {float, double}") attrs

#define POINT_OPS(name, attrs)                                                       \
  POINT_OP(name, attrs).Output("sums: T");                                           \
  POINT_OP(name "Grad", attrs).Input("upstream: T").Output("gradients: levels * T"); \
  POINT_OP(name "PointGrad", attrs)                                                  \
      .Input("upstream: T")                                                          \
      .Output("by_points: Tpoints")                                                  \
      .Output("by_weights: Tpoints")

#define GRID .Attr("align_corners: bool = false").Attr("padding: string = 'zeros'")
#define ATTENTION .Attr("points_per_level: list(int) = []")
#define CONVOLUTION                              \
  .Attr("kernel_size: list(int)")                \
      .Attr("strides: list(int) = [1, 1]")       \
      .Attr("padding: list(int) = [0, 0]")       \
      .Attr("same: bool = false")                \
      .Attr("dilation_rate: list(int) = [1, 1]") \
      .Attr("modulated: bool = false")

POINT_OPS("GridSample", GRID);
POINT_OPS("DeformableAttention", ATTENTION);
POINT_OPS("DeformColumns", CONVOLUTION);

// Max pooling with a mask, and its inverse.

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
