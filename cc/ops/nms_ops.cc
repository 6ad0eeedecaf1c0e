// The inputs, attributes and outputs of non-maximum suppression.
#include "cc/ops/register.h"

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
      .Output("count: int32")            \
      .Attr(BOX_FORMAT)

#define MULTICLASS_NMS_OP(name)             \
  REGISTER_ROI_OP(name)                     \
      .Input("boxes: Tboxes")               \
      .Input("scores: Tboxes")              \
      .Attr(BOX_TYPE)                       \
      .Attr("max_output_size: int")         \
      .Attr("max_per_class: int")           \
      .Attr("method: string = 'hard'")      \
      .Attr("sigma: string = '0.5'")        \
      .Attr("class_agnostic: bool = false") \
      .Output("kept_boxes: Tboxes")         \
      .Output("kept_scores: Tboxes")        \
      .Output("classes: int32")             \
      .Output("indices: int32")             \
      .Output("count: int32")               \
      .Attr(BOX_FORMAT)

#define FIXED_THRESHOLDS \
  Attr("iou_threshold: string = '0.5'").Attr("score_threshold: string = '-inf'")
#define RUN_TIME_THRESHOLDS Input("iou_threshold: double").Input("score_threshold: double")

NMS_OP("Nms").FIXED_THRESHOLDS;
NMS_OP("NmsAtRunTime").RUN_TIME_THRESHOLDS;
MULTICLASS_NMS_OP("MulticlassNms").FIXED_THRESHOLDS;
MULTICLASS_NMS_OP("MulticlassNmsAtRunTime").RUN_TIME_THRESHOLDS;
