// Which ops each method of pooling has. cc/ops/ops.cc registers them and region/op.cc answers them.
// Python asks TensorFlow's registry.
#pragma once

// X(method, role, suffix of the op's name, public function)
#define ROI_FOR_EACH_REGION_OP(X)                                       \
  X(RoiAlign, Forward, "", "roi_align")                                 \
  X(RoiAlign, OfBytes, "OfBytes", "roi_align")                          \
  X(RoiAlign, MapGradient, "Grad", "roi_align")                         \
  X(RoiAlign, AtArgmax, "AtArgmax", "roi_align")                        \
  X(RoiAlign, BoxGradient, "BoxGrad", "roi_align")                      \
  X(MultilevelRoiAlign, Forward, "", "multilevel_roi_align")            \
  X(MultilevelRoiAlign, MapGradient, "Grad", "multilevel_roi_align")    \
  X(MultilevelRoiAlign, BoxGradient, "BoxGrad", "multilevel_roi_align") \
  X(PsRoiAlign, Forward, "", "ps_roi_align")                            \
  X(PsRoiAlign, MapGradient, "Grad", "ps_roi_align")                    \
  X(PsRoiAlign, AtArgmax, "AtArgmax", "ps_roi_align")                   \
  X(RoiPool, Forward, "", "roi_pool")                                   \
  X(RoiPool, MapGradient, "Grad", "roi_pool")                           \
  X(RoiPool, AtArgmax, "AtArgmax", "roi_pool")                          \
  X(PsRoiPool, Forward, "", "ps_roi_pool")                              \
  X(PsRoiPool, MapGradient, "Grad", "ps_roi_pool")                      \
  X(PsRoiPool, AtArgmax, "AtArgmax", "ps_roi_pool")
