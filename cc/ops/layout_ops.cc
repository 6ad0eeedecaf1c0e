// The inputs, attributes and outputs of the op that converts to and from channels_first.
#include "cc/ops/register.h"

REGISTER_ROI_OP("MoveChannels")
    .Input("features: T")
    .Attr(FEATURE_TYPE)
    .Attr("to_front: bool")
    .Output("moved: T");
