// The inputs, attributes and outputs of match_boxes.
#include "cc/ops/register.h"

REGISTER_ROI_OP("MatchBoxes")
    .Input("boxes: Tboxes")
    .Input("targets: Tboxes")
    .Attr(BOX_TYPE)
    .Attr("positive_threshold: string = '0.5'")
    .Attr("negative_threshold: string = '0.5'")
    .Attr("keep_best: bool = false")
    .Output("indices: int32")
    .Output("iou: Tboxes")
    .Attr(BOX_FORMAT);
