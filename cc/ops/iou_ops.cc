// The inputs, attributes and outputs of box_iou and of its gradient.
#include "cc/ops/register.h"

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
      .Attr("offset: int = 0")      \
      .Attr(BOX_FORMAT)

IOU_OP("BoxIou").Output("overlaps: Tboxes");
IOU_OP("BoxIouGrad").Input("upstream: Tboxes").Attr("argument: string").Output("gradient: Tboxes");
