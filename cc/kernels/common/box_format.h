// The `box_format` attribute, as the kernels see it. Python has converted Keras's other formats.
#pragma once

#include "cc/kernels/common/attrs.h"

namespace roi {

// What the numbers of a box mean: x1, y1, x2 and y2, or a centre, a size and an angle.
struct BoxFormat {
  bool is_rotated, in_degrees, counterclockwise;

  static BoxFormat Of(const Attrs& attrs) {
    const int choice =
        attrs.Choice("box_format", {"xyxy", "rotated_radians_cw", "rotated_radians_ccw",
                                    "rotated_degrees_cw", "rotated_degrees_ccw"});
    return {choice > 0, choice > 2, choice == 2 || choice == 4};
  }

  ROI_HD int numbers() const { return 4 + is_rotated; }
  std::string axis() const { return is_rotated ? "5" : "4"; }

  // Clockwise radians for each unit of an angle.
  ROI_HD double angle_unit() const {
    return (in_degrees ? M_PI / 180 : 1) * (counterclockwise ? -1 : 1);
  }
};

}  // namespace roi
