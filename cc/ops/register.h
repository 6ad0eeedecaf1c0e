// What the files that register ops share.
//
// Op names, inputs and attributes are stored in SavedModels and ONNX files. Never change one, and
// give a new attribute a default that keeps the old behaviour.
//
// Real-valued attributes are decimal strings, because a `float` attribute would round a float64
// model's scale to 32 bits.
#pragma once

#ifdef ROI_WITHOUT_TENSORFLOW
#include "cc/kernels/adapters/onnxruntime/schema.h"
#else
#include "tensorflow/core/framework/op.h"

namespace roi {

// Applies the op's own checks and shape rules, which its kernels apply too.
tensorflow::OpShapeInferenceFn ShapeFunction(const std::string& name);

}  // namespace roi

#define REGISTER_ROI_OP(name) REGISTER_OP("RoiOps>" name).SetShapeFn(roi::ShapeFunction(name))
#endif

#define FEATURE_TYPE "T: {half, bfloat16, float, double}"
#define BOX_TYPE "Tboxes: {float, double}"
#define BOX_FORMAT "box_format: string = 'xyxy'"
