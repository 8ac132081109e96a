// A line is the results that differ in the last axis and in `inner` alone. The input's lines that
// it reads are first folded into one, whose windows are then folded across. Where `inner` fills no
// register, a block of lines is transposed for that, so that each has a lane.
#include "targets/host/kernels/kernel_kinds.h"
#include "targets/host/products/axis_terms.h"
#include "targets/host/products/outlet.h"

namespace ext::host {
namespace {

using enum Sliding::Result;

template <class T>
const SlidingLoops<T>& sliding_loops() {
  if constexpr (std::is_same_v<T, int32_t>) {
    return sliding_kernels().ints;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return sliding_kernels().longs;
  } else if constexpr (sizeof(T) == sizeof(float)) {
    return sliding_kernels().floats;
  } else {
    return sliding_kernels().doubles;
  }
}

// The floating-point type of T's size, for loops that only move bits.
template <class T>
using Carrier = std::conditional_t<sizeof(T) == sizeof(float), float, double>;

// How the results are cut into patches: some lines, and some of their windows.
template <class T>
struct Cut {
  Cut(const BoundKernel& bound, const Sliding& sliding)
      : deep(bound, sliding, 0),
        down(bound, sliding, 1),
        across(bound, sliding, 2),
        lines(sliding.outer * deep.results * down.results) {
    constexpr int64_t kElementsInTheCache = (12 << 10) / sizeof(T);
    constexpr int64_t kWidestToTranspose = 1024;
    const int64_t lanes = product_loops<Carrier<T>>().lanes;
    const int64_t longer = std::max(across.sources, across.results);
    keeps_columns = sliding.result != Place && sliding.axes[2].taps == 1 &&
                    sliding.axes[2].stride == 1 && sliding.axes[2].padding == 0 &&
                    across.sources == across.results &&
                    !bound.kernel->arrays[Sliding::bounds_of(2)].exists();
    is_transposed =
        !keeps_columns && 2 * sliding.inner <= lanes && across.most_terms <= kWidestToTranspose;
    height = is_transposed
                 ? lanes
                 : std::clamp<int64_t>(kElementsInTheCache / (longer * sliding.inner), 1, 64);
    // Neighbouring patches fold the lines twice where their windows overlap.
    const int64_t columns =
        std::max(kElementsInTheCache / (height * sliding.inner), 16 * across.most_terms);
    width = ceil_div(across.results, ceil_div(longer, columns));
    for (int64_t first = 0; first < across.results; first += width) {
      const auto terms = across.of(first, range_within(across.results, first, width).count);
      const auto [lowest, highest] = std::ranges::minmax_element(terms, {}, &Term<T>::at);
      reads.push_back(terms.empty()
                          ? Range{0, 0}
                          : Range{lowest->at, static_cast<int>(highest->at - lowest->at + 1)});
    }
  }

  const AxisTerms<T> deep;
  const AxisTerms<T> down;
  const AxisTerms<T> across;
  const int64_t lines;
  bool keeps_columns;  // so nothing is folded across
  bool is_transposed;
  int height;
  int64_t width;
  std::vector<Range> reads;  // the input's columns, for each column of patches
};

template <class T>
class Slider {
 public:
  Slider(const BoundKernel& bound, const Sliding& sliding, const Cut<T>& cut,
         const BoundSchedule& body, const Placement& placement)
      : sliding_(sliding),
        cut_(cut),
        input_(bound.address_of(Sliding::kInput)),
        dtype_(bound.kernel->arrays[Sliding::kInput].access.dtype),
        outlet_(body, placement) {
    const auto room_for = [&](int64_t columns) {
      return round_up(columns * sliding.inner, kBlock) + kBlock / 4;
    };
    const int64_t read = room_for(std::ranges::max(cut.reads, {}, &Range::count).count);
    const int64_t written = room_for(cut.width);
    const int64_t rows = cut.deep.most_terms * cut.down.most_terms;
    terms_.resize(rows);
    cut_workspace([&](ScratchParts& parts) {
      const auto take = [&](int64_t stride) {
        const int64_t size = cut.height * stride + kBlock;
        return Lines{
            parts.take<T>(size),
            sliding.result == Sum || sliding.result == Spread ? nullptr : parts.take<T>(size),
            stride};
      };
      folded_ = take(read);
      turned_ = take(read);
      turned_results_ = take(written);
      results_ = take(written);
      widened_ = {parts.take<T>(size_of(dtype_) == sizeof(T) ? 0 : rows * read), read};
    });
  }

  void make(int64_t patch) {
    const auto [row, column] = divide(patch, std::ssize(cut_.reads));
    const Range lines = range_within(cut_.lines, row * cut_.height, cut_.height);
    const Range windows = range_within(cut_.across.results, column * cut_.width, cut_.width);
    // Whole lines lie without gaps, which makes long runs for the body.
    const Lines results = results_.with_stride(windows.count * sliding_.inner);
    folding_ = sliding_.result;
    has_negative_zero_ = false;
    fold_patch(lines, windows, cut_.reads[column], results);
    // Only their places tell which of two zeros is the first.
    if (has_negative_zero_ && !cut_.keeps_columns) {
      folding_ = Place;
      fold_patch(lines, windows, cut_.reads[column], results);
    }
    outlet_.write(0, lines, {windows.begin * sliding_.inner, static_cast<int>(results.stride)},
                  {sliding_.result == Place ? results.places : results.values, results.stride});
  }

  void finish() { outlet_.flush(); }

 private:
  struct Lines {
    T* values;
    T* places;  // only of maxima
    int64_t stride;

    Lines from(int64_t first) const {
      return {values + first, places != nullptr ? places + first : nullptr, stride};
    }
    Lines with_stride(int64_t other) const { return {values, places, other}; }
  };

  void fold_patch(Range lines, Range windows, Range read, const Lines& results) {
    const int64_t inner = sliding_.inner;
    const int64_t length = results.stride;
    for (int line = 0; line < lines.count; ++line) {
      if (cut_.is_transposed) {
        fold_down(lines.begin + line, read, folded_.from(line * folded_.stride));
      } else if (cut_.keeps_columns) {
        fold_down(lines.begin + line, read, results.from(line * length));
      } else {
        fold_down(lines.begin + line, read, folded_);
        fold(cut_.across.lists(windows.begin, windows.count, inner),
             folded_.from(-read.begin * inner), results.from(line * length));
      }
    }
    if (cut_.is_transposed) {
      const int64_t lanes = cut_.height;
      transpose(turned_.with_stride(lanes), folded_, lines.count, read.count * inner);
      fold(cut_.across.lists(windows.begin, windows.count, inner * lanes),
           turned_.from(-read.begin * inner * lanes), turned_results_);
      // The lines' ends come first, as their padding falls on the next lines' starts.
      const int64_t whole = length / lanes * lanes;
      const Lines turned = turned_results_.with_stride(lanes);
      transpose(results.from(whole), turned.from(whole * lanes), length - whole, lines.count);
      transpose(results, turned, whole, lines.count);
    }
  }

  void fold(const TermLists<T>& lists, const Lines& from, const Lines& to) {
    if (folding_ == Place) {
      loops_.find_place(lists, from.values, from.places, to.values, to.places);
    } else if (folding_ == Max) {
      has_negative_zero_ |= loops_.find_max(lists, from.values, to.values);
    } else {
      // From -0, a single tap keeps its sign.
      loops_.add_up(lists, from.values, sliding_.result == Sum ? -T(0) : T(0), to.values);
    }
  }

  void fold_down(int64_t line, Range columns, const Lines& to) {
    const auto [rest, y] = divide(line, cut_.down.results);
    const auto [plane, z] = divide(rest, cut_.deep.results);
    const int64_t width = cut_.across.sources;
    Term<T>* const terms = terms_.data();
    int64_t rows = 0;
    for (const auto [layer, layers_weight] : cut_.deep.of(z)) {
      for (const auto [row, rows_weight] : cut_.down.of(y)) {
        const int64_t at = layer * cut_.down.sources + row;
        terms[rows++] = {
            at, folding_ == Place ? static_cast<T>(at * width) : layers_weight * rows_weight};
      }
    }
    const int64_t length = columns.count * sliding_.inner;
    const int64_t step = width * sliding_.inner;
    const std::byte* first = input_ + (plane * cut_.deep.sources * cut_.down.sources * step +
                                       columns.begin * sliding_.inner) *
                                          size_of(dtype_);
    const bool is_in_place = size_of(dtype_) == sizeof(T);
    if (!is_in_place && rows == 1 && terms[0].weight == 1 && sliding_.result == Sum) {
      widen(to.values, first + terms[0].at * step * size_of(dtype_), length);
      return;
    }
    for (int64_t row = 0; !is_in_place && row < rows; ++row) {
      widen(widened_.data + row * widened_.stride,
            first + std::exchange(terms[row].at, row) * step * size_of(dtype_), length);
    }
    const std::array<int64_t, 2> starts{0, rows};
    fold({terms, starts.data(), 1, length, is_in_place ? step : widened_.stride},
         {is_in_place ? const_cast<T*>(reinterpret_cast<const T*>(first)) : widened_.data, nullptr,
          0},
         to);
  }

  void widen(T* to, const std::byte* from, int length) const {
    if (dtype_ == DType::UInt8) {
      loops_.widen_bytes(to, reinterpret_cast<const uint8_t*>(from), length);
    } else if constexpr (std::is_same_v<T, float>) {
      product_loops<T>().widen({to, length}, {from, 0, dtype_}, 1, length);
    }
  }

  void transpose(const Lines& to, const Lines& from, int rows, int columns) const {
    using C = Carrier<T>;
    for (const auto part : {&Lines::values, &Lines::places}) {
      if (part == &Lines::values || folding_ == Place) {
        product_loops<C>().transpose({reinterpret_cast<C*>(to.*part), to.stride},
                                     {reinterpret_cast<const C*>(from.*part), from.stride}, rows,
                                     columns);
      }
    }
  }

  const SlidingLoops<T>& loops_ = sliding_loops<T>();
  const Sliding& sliding_;
  const Cut<T>& cut_;
  const std::byte* const input_;
  const DType dtype_;
  Outlet<T> outlet_;
  Sliding::Result folding_ = Sum;  // of the present patch
  bool has_negative_zero_ = false;
  std::vector<Term<T>> terms_;  // of the lines that one line reads
  Lines folded_;
  Lines turned_;
  Lines turned_results_;
  Lines results_;
  Rows<T> widened_;
};

template <class T>
void slide(const BoundKernel& bound, const Sliding& sliding) {
  const Cut<T> cut(bound, sliding);
  const Placement placement{{}, cut.across.results * sliding.inner};
  const BoundSchedule body = schedule_of_body(bound, cut.width * sliding.inner);
  const int64_t cost = cut.height * sliding.inner *
                       (cut.reads[0].count * cut.deep.most_terms * cut.down.most_terms +
                        cut.width * (cut.across.most_terms + body->cost()));
  share_out(ceil_div(cut.lines, cut.height) * std::ssize(cut.reads), cost, INT_MAX,
            [&](int64_t, NextRange next) {
              Slider<T> slider(bound, sliding, cut, body, placement);
              for (int64_t begin = 0, end = 0; next(begin, end);) {
                for (; begin < end; ++begin) {
                  slider.make(begin);
                }
              }
              slider.finish();
            });
}

}  // namespace

void run(const BoundKernel& bound, const Sliding& sliding) {
  const DType dtype = sum_dtype(*bound.kernel);
  if (dtype == DType::Int32) {
    slide<int32_t>(bound, sliding);
  } else if (dtype == DType::Int64) {
    slide<int64_t>(bound, sliding);
  } else {
    with_sum_type(dtype, [&]<class T>(T) { slide<T>(bound, sliding); });
  }
}

}  // namespace ext::host
