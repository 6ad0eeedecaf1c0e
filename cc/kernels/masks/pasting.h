// Where the pixels of an image lie in the mask of a box. The mask has zeros all around it.
#pragma once

#include <limits>

#include "cc/kernels/common/half.h"

namespace roi {

template <typename Real>
struct PastedAxis {
  // `fraction` of the way from a cell, which may be -1, to the next.
  struct Point {
    int cell;
    Real fraction;

    template <typename V>
    ROI_HD V Blend(V near, V far) const {
      return near * (1 - fraction) + far * fraction;
    }
  };

  Real start, length;
  int cells;

  ROI_HD bool has_length() const {
    return cells > 0 && length > 0 && length <= std::numeric_limits<Real>::max();
  }

  // Where the pixel's centre lies in the mask, in cells. It never falls as the pixel rises.
  ROI_HD Real Position(int pixel) const {
    return (((pixel + Real(0.5)) - start) / length) * cells - Real(0.5);
  }

  ROI_HD bool Reaches(Real position) const { return position > -1 && position < cells; }

  ROI_HD Range PixelsReached(int image_length) const {
    return {FirstWhere(image_length, [&](int pixel) { return Position(pixel) > -1; }),
            FirstWhere(image_length, [&](int pixel) { return Position(pixel) >= cells; })};
  }

  // Splits a position that the mask reaches into a cell and a fraction.
  static ROI_HD Point PointAt(Real position) {
    const Real cell = std::floor(position);
    return {int(cell), position - cell};
  }
};

template <typename T>
struct PastedMask {
  using Real = RealOf<T>;
  using Point = typename PastedAxis<Real>::Point;

  const T* values;
  PastedAxis<Real> rows, columns;

  ROI_HD PastedMask(const T* values, Size size, const Real* box)
      : values(values),
        rows{box[1], Flushed(Flushed(box[3]) - Flushed(box[1])), size.height},
        columns{box[0], Flushed(Flushed(box[2]) - Flushed(box[0])), size.width} {}

  ROI_HD bool has_area() const { return rows.has_length() && columns.has_length(); }

  ROI_HD Real Cell(int row, int column) const {
    const bool inside =
        Range{0, rows.cells}.Contains(row) & Range{0, columns.cells}.Contains(column);
    return inside ? ToReal(values[row * columns.cells + column]) : 0;
  }

  // A pixel's value is the blend of this for two rows.
  ROI_HD Real AlongRow(int row, Point x) const {
    return x.Blend(Cell(row, x.cell), Cell(row, x.cell + 1));
  }
};

}  // namespace roi
