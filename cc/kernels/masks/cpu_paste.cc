// paste_masks on the CPU.
//
// Stretches two rows of the mask to the box's width, and blends them for each row of pixels
// between.
#include <algorithm>

#include "cc/kernels/common/cpu/isa.h"
#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/masks/op.h"

namespace roi {
namespace {

template <typename Rule>
class Paster {
 public:
  Paster(const PasteArgs& args, Rule rule) : args_(args), rule_(rule) {}

  void Paste(int64_t box, Range rows) {
    const Size size = args_.image_size;
    const PastedMask<T> mask = args_.At<T>(box);
    Pixel* const image = static_cast<Pixel*>(args_.pasted) + box * size.area();
    Pixel* written = image + rows.begin * size.width;
    const auto fill_to = [&](Pixel* end) { memset(written, 0, (end - written) * sizeof *end); };

    const Range reached = mask.has_area() ? rows & mask.rows.PixelsReached(size.height) : Range{};
    const Range columns = reached.empty() ? Range{} : mask.columns.PixelsReached(size.width);
    if (!columns.empty()) PlanColumns(mask, columns);
    for (int y = reached.begin; y < reached.end && !columns.empty(); ++y) {
      const Point point = mask.rows.PointAt(mask.rows.Position(y));
      MoveTo(mask, point.cell);
      Pixel* const first = image + y * size.width + columns.begin;
      fill_to(first);
      Blend(point, rule_, columns.size(), upper_.data(), lower_.data(), first);
      written = first + columns.size();
    }
    fill_to(image + rows.end * size.width);
  }

 private:
  using T = typename Rule::Mask;
  using Pixel = typename Rule::Pixel;
  using Real = RealOf<T>;
  using Point = typename PastedMask<T>::Point;

  static void Blend(Point y, Rule rule, int count, const Real* __restrict upper,
                    const Real* __restrict lower, Pixel* __restrict out) {
    for (int x = 0; x < count; ++x) out[x] = rule(y.Blend(upper[x], lower[x]));
  }

  void PlanColumns(const PastedMask<T>& mask, Range columns) {
    points_.resize(columns.size());
    for (int x = 0; x < columns.size(); ++x) {
      points_[x] = mask.columns.PointAt(mask.columns.Position(columns.begin + x));
    }
    upper_row_ = -3;
  }

  void MoveTo(const PastedMask<T>& mask, int row) {
    if (row == upper_row_) return;
    row == upper_row_ + 1 ? upper_.swap(lower_) : Stretch(mask, row, upper_);
    Stretch(mask, row + 1, lower_);
    upper_row_ = row;
  }

  void Stretch(const PastedMask<T> mask, int row, std::vector<Real>& values) const {
    values.resize(points_.size());
    for (size_t x = 0; x < points_.size(); ++x) values[x] = mask.AlongRow(row, points_[x]);
  }

  const PasteArgs& args_;
  const Rule rule_;
  std::vector<Point> points_;
  std::vector<Real> upper_, lower_;
  int upper_row_;
};

}  // namespace

void PasteMasks(ThisIsa, const PasteArgs& args, Context& context) {
  const Size size = args.image_size;
  WithPixelRule(args, [&](auto rule) {
    ParallelFor(context, args.count * size.height, size.width, [&](int64_t begin, int64_t end) {
      Paster paster(args, rule);
      ForEachGroup(begin, end, size.height,
                   [&](int64_t box, Range rows) { paster.Paste(box, rows); });
    });
  });
}

}  // namespace roi
