// All ops, in one file because each file that sees TensorFlow's headers is slow to compile.
#include "cc/ops/register.h"

// Region ops. Each is a forward op and the ops of its derivatives, with the same attributes.

#define REGION_OP(name, ATTRS)       \
  REGISTER_ROI_OP(name)              \
      .Input("features: levels * T") \
      .Input("boxes: Tboxes")        \
      .Input("batch_indices: int64") \
      .Attr("levels: int >= 1")      \
      .Attr(FEATURE_TYPE)            \
      .Attr(BOX_TYPE)                \
      .Attr("output_size: list(int)") ATTRS

// `argmax` has shape [0] where there is none.
#define FORWARD_AND_GRADIENT(name, ATTRS)  \
  REGION_OP(name, ATTRS)                   \
      .Attr("return_argmax: bool = false") \
      .Output("pooled: T")                 \
      .Output("argmax: int32");            \
  REGION_OP(name "Grad", ATTRS)            \
      .Input("upstream: T")                \
      .Input("argmax: int32")              \
      .Output("gradients: levels * T")
#define AT_ARGMAX(name, ATTRS) \
  REGION_OP(name "AtArgmax", ATTRS).Input("argmax: int32").Output("pooled: T")
#define BOX_GRADIENT(name, ATTRS) \
  REGION_OP(name "BoxGrad", ATTRS).Input("upstream: T").Output("gradient: Tboxes")

#define SCALE .Attr("spatial_scale: string = '1'")
#define MODE .Attr("mode: string = 'avg'")
#define SAMPLING .Attr("sampling_ratio: int = 0").Attr("aligned: bool = true")
#define GROUPS .Attr("group_size: list(int)")
#define CONVENTION .Attr("convention: string = 'chainercv'")
#define PYRAMID                               \
  .Attr("strides: string")                    \
      .Attr("canonical_size: string = '224'") \
      .Attr("canonical_stride: string = '16'")

FORWARD_AND_GRADIENT("RoiAlign", SCALE SAMPLING MODE);
AT_ARGMAX("RoiAlign", SCALE SAMPLING MODE);
BOX_GRADIENT("RoiAlign", SCALE SAMPLING MODE);

FORWARD_AND_GRADIENT("MultilevelRoiAlign", PYRAMID SAMPLING);
BOX_GRADIENT("MultilevelRoiAlign", PYRAMID SAMPLING);

FORWARD_AND_GRADIENT("PsRoiAlign", SCALE SAMPLING MODE GROUPS);
AT_ARGMAX("PsRoiAlign", SCALE SAMPLING MODE GROUPS);

FORWARD_AND_GRADIENT("RoiPool", SCALE);
AT_ARGMAX("RoiPool", SCALE);

FORWARD_AND_GRADIENT("PsRoiPool", SCALE MODE GROUPS CONVENTION);
AT_ARGMAX("PsRoiPool", SCALE MODE GROUPS CONVENTION);

// Which image a box belongs to. `function` is the public function that errors should name.

REGISTER_ROI_OP("IndicesFromCounts")
    .Input("features: T")
    .Input("boxes: Tboxes")
    .Input("counts: int64")
    .Input("box_count: int64")
    .Attr(FEATURE_TYPE)
    .Attr(BOX_TYPE)
    .Attr("source: string")
    .Attr("function: string")
    .Output("batch_indices: int64");

REGISTER_ROI_OP("IndicesFromColumn")
    .Input("boxes: Tboxes")
    .Attr(BOX_TYPE)
    .Attr("function: string")
    .Output("batch_indices: int64");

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
      .Attr("offset: int = 0")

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
    .Output("iou: Tboxes");

// `classes` has shape [0] unless `class_aware` is set.
REGISTER_ROI_OP("Nms")
    .Input("boxes: Tboxes")
    .Input("scores: Tscores")
    .Input("classes: int64")
    .Attr(BOX_TYPE)
    .Attr("Tscores: {float, double}")
    .Attr("max_output_size: int")
    .Attr("iou_threshold: string = '0.5'")
    .Attr("score_threshold: string = '-inf'")
    .Attr("class_aware: bool = false")
    .Output("indices: int32")
    .Output("count: int32");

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
