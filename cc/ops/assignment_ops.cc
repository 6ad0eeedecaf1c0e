// The inputs and outputs of linear_assignment.
#include "cc/ops/register.h"

REGISTER_ROI_OP("LinearAssignment")
    .Input("costs: T")
    .Input("valid: bool")
    .Attr("T: {float, double}")
    .Output("indices: int32")
    .Output("queries: int32");
