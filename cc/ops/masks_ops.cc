// The inputs, attributes and outputs of the ops that crop and paste instance masks.
#include "cc/ops/register.h"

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
