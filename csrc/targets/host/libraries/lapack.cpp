#include "targets/host/libraries/lapack.h"

#include <ATen/Parallel.h>

#include <bit>
#include <climits>
#include <cmath>
#include <vector>

#include "targets/host/libraries/fortran.h"
#include "targets/host/libraries/matrix_copies.h"
#include "targets/ir/small_batches.h"

// Null where LibTorch has no MKL. It returns the earlier number.
extern "C" [[gnu::weak]] int MKL_Set_Num_Threads_Local(int count);

namespace ext::host {
namespace {

// After torch.set_num_threads, MKL counts on threads that it does not get within a parallel region,
// and its getrf then gives wrong factors.
class AloneIfNested {
 public:
  AloneIfNested() {
    if (is_needed_) {
      // A thread's first use of either would set the number again.
      at::internal::lazy_init_num_threads();
      at::get_num_threads();
      earlier_ = MKL_Set_Num_Threads_Local(1);
    }
  }
  AloneIfNested(const AloneIfNested&) = delete;
  AloneIfNested& operator=(const AloneIfNested&) = delete;
  ~AloneIfNested() {
    if (is_needed_) {
      MKL_Set_Num_Threads_Local(earlier_);
    }
  }

 private:
  const bool is_needed_ = MKL_Set_Num_Threads_Local != nullptr && at::in_parallel_region();
  int earlier_ = 0;
};

// LAPACK's speed follows the alignment of its arrays, and so may its bits.
template <class T>
struct Aligned {
  using value_type = T;
  static constexpr std::align_val_t kCacheLine{64};

  T* allocate(size_t count) { return static_cast<T*>(operator new(count * sizeof(T), kCacheLine)); }
  void deallocate(T* memory, size_t) { operator delete(memory, kCacheLine); }
  bool operator==(const Aligned&) const = default;
};

// One thread's way through a batch. It keeps its work areas from one matrix to the next.
template <class T>
class Lapack {
  using Real = c10::scalar_value_type<T>::type;
  static constexpr bool kIsComplex = c10::is_complex<T>::value;

 public:
  Lapack(const BoundKernel& bound, const Solver& solver) : bound_(bound), solver_(solver) {}

  void solve(int64_t index) {
    using enum Solver::Routine;
    index_ = index;
    result_ = output<T>(Solver::kResult, solver_.result_rows * solver_.result_columns);
    info_ = 0;
    switch (solver_.routine) {
      case Lu:
        lu();
        break;
      case LuSolve:
        fortran<T, "getrs">(operation(), m_, width_, factors(), leading(), steps<int>(),
                            result_from(Solver::kSides), m_, &info_);
        break;
      case Cholesky:
        fortran<T, "potrf">(triangle(), m_, result_from(Solver::kMatrix), m_, &info_);
        clear_other_triangle(result_, m_, solver_.has(Solver::kUpper));
        break;
      case CholeskyInverse:
        cholesky_inverse();
        break;
      case TriangularSolve:
        fortran<T, "trsm">(side(), triangle(), operation(),
                           solver_.has(Solver::kUnitDiagonal) ? 'U' : 'N', height_, width_, T(1),
                           factors(), leading(), result_from(Solver::kSides), height_);
        break;
      case Ldl:
        ldl();
        break;
      case LdlSolve:
        ldl_solve();
        break;
      case Qr:
      case FormQ:
      case ApplyQ:
        reflectors();
        break;
      case Eigh:
        eigh();
        break;
      case Eig:
        eig();
        break;
      case Svd:
        svd();
        break;
      default:
        least_squares();
    }
    if (int* const info = output<int>(Solver::kInfo, 1)) {
      *info = info_;
    }
  }

 private:
  template <class Element>
  Element* output(int array, int64_t size) const {
    auto* const first = reinterpret_cast<Element*>(address_if_present(bound_, array));
    return first != nullptr ? first + index_ * size : nullptr;
  }

  template <class Element>
  Element* input(int array) const {
    return reinterpret_cast<Element*>(bound_.address_of(array)) +
           index_ * bound_.kernel->arrays[array].batch_stride();
  }

  T* factors() const { return input<T>(Solver::kMatrix); }
  int leading() const { return bound_.kernel->arrays[Solver::kMatrix].column_stride; }
  template <class Step>
  Step* steps() const {
    return input<Step>(Solver::kSteps);
  }

  char triangle() const { return solver_.has(Solver::kUpper) ? 'U' : 'L'; }
  char side() const { return solver_.has(Solver::kFromRight) ? 'R' : 'L'; }
  char operation() const {
    return !solver_.has(Solver::kTransposed)                ? 'N'
           : kIsComplex && solver_.has(Solver::kConjugated) ? 'C'
                                                            : 'T';
  }

  T* copy(T* to, int leading, int array, int rows, int columns) const {
    const Array& from = bound_.kernel->arrays[array];
    copy_by_columns(
        to, leading,
        MatrixAt<T>{input<T>(array), rows, columns, from.row_stride, from.column_stride});
    return to;
  }
  T* result_from(int array) const { return copy(result_, height_, array, height_, width_); }
  // For a routine to destroy.
  T* spare_matrix() {
    spare_.resize(int64_t{m_} * n_);
    return copy(spare_.data(), m_, Solver::kMatrix, m_, n_);
  }

  // With a size of -1, a routine only says how large a work area it wants.
  template <class Call>
  void with_work(Call call) {
    if (work_.empty()) {
      T wanted = 0;
      call(&wanted, -1);
      // A float may have rounded it down.
      const double size = std::nextafter(std::real(wanted), std::numeric_limits<Real>::max());
      work_.resize(std::clamp<double>(size, 1, INT_MAX));
    }
    call(work_.data(), static_cast<int>(work_.size()));
  }
  // Only the complex routines take a work area of real numbers.
  template <class Call>
  void with_work_and_reals(Call call) {
    with_work([&](T* work, int size) {
      kIsComplex ? call(work, size, reals_.data()) : call(work, size);
    });
  }
  void reserve(int64_t reals, int64_t integers) {
    reals_.resize(std::max<int64_t>(reals, 1));
    integers_.resize(std::max<int64_t>(integers, 1));
  }

  void lu() {
    int* const pivots = output<int>(Solver::kValues, least_);
    result_from(Solver::kMatrix);
    if (!solver_.has(Solver::kNoPivoting)) {
      fortran<T, "getrf">(m_, n_, result_, m_, pivots, &info_);
      return;
    }
    // LAPACK has none. Each column is solved with the ones before it.
    for (int64_t j = 0; j < n_; ++j) {
      T* const column = result_ + j * m_;
      for (int64_t k = 0; k < std::min<int64_t>(j, m_); ++k) {
        const T* const multiples = result_ + k * m_;
        const T element = column[k];
        for (int64_t i = k + 1; i < m_; ++i) {
          column[i] -= multiples[i] * element;
        }
      }
      if (j < m_) {
        pivots[j] = j + 1;
        const T pivot = column[j];
        info_ = info_ == 0 && pivot == T(0) ? j + 1 : info_;
        for (int64_t i = j + 1; i < m_ && pivot != T(0); ++i) {
          column[i] /= pivot;
        }
      }
    }
  }

  void cholesky_inverse() {
    fortran<T, "potri">(triangle(), m_, result_from(Solver::kMatrix), m_, &info_);
    const int64_t along = solver_.has(Solver::kUpper) ? 1 : m_;
    const int64_t across = solver_.has(Solver::kUpper) ? m_ : 1;
    for (int64_t first = 0; first < m_; first += kCopiedSquare) {
      for (int64_t j = first + 1; j < m_; ++j) {
        for (int64_t i = first; i < std::min(j, first + kCopiedSquare); ++i) {
          T element = result_[i * along + j * across];
          if constexpr (kIsComplex) {
            element = std::conj(element);
          }
          result_[j * along + i * across] = element;
        }
      }
    }
  }

  void ldl() {
    clear_other_triangle(result_from(Solver::kMatrix), m_, /*keeps_upper=*/false);
    int* const pivots = output<int>(Solver::kValues, m_);
    with_work([&](T* work, int size) {
      solver_.has(Solver::kConjugated)
          ? fortran<T, "sytrf", "hetrf">('L', m_, result_, m_, pivots, work, size, &info_)
          : fortran<T, "sytrf">('L', m_, result_, m_, pivots, work, size, &info_);
    });
  }

  void ldl_solve() {
    int* const pivots = steps<int>();
    for (int k = 0; k < m_; k += pivots[k] < 0 ? 2 : 1) {
      if (pivots[k] < 0 && (k + 1 == m_ || pivots[k + 1] > 0)) {
        std::fill_n(result_, int64_t{m_} * width_, T(std::numeric_limits<Real>::quiet_NaN()));
        return;
      }
    }
    result_from(Solver::kSides);
    solver_.has(Solver::kConjugated)
        ? fortran<T, "sytrs", "hetrs">('L', m_, width_, factors(), leading(), pivots, result_, m_,
                                       &info_)
        : fortran<T, "sytrs">('L', m_, width_, factors(), leading(), pivots, result_, m_, &info_);
  }

  void reflectors() {
    if (solver_.routine == Solver::Routine::Qr) {
      result_from(Solver::kMatrix);
      with_work([&](T* work, int size) {
        fortran<T, "geqrf">(m_, n_, result_, m_, output<T>(Solver::kValues, least_), work, size,
                            &info_);
      });
    } else if (solver_.routine == Solver::Routine::FormQ) {
      copy(result_, m_, Solver::kMatrix, m_, n_);
      std::fill(result_ + int64_t{m_} * n_, result_ + int64_t{m_} * width_, T());
      with_work([&](T* work, int size) {
        fortran<T, "orgqr", "ungqr">(m_, width_, n_, result_, m_, steps<T>(), work, size, &info_);
      });
    } else {
      T* const own = spare_matrix();  // LAPACK changes the reflectors for a while
      result_from(Solver::kSides);
      with_work([&](T* work, int size) {
        fortran<T, "ormqr", "unmqr">(side(), operation(), height_, width_, n_, own, m_, steps<T>(),
                                     result_, height_, work, size, &info_);
      });
    }
  }

  void eigh() {
    const bool has_vectors = result_ != nullptr;
    T* const matrix = has_vectors ? result_from(Solver::kMatrix) : spare_matrix();
    const int64_t order = m_;
    reserve(kIsComplex ? 1 + 5 * order + (has_vectors ? 2 * order * order : 0) : 0, 3 + 5 * order);
    with_work([&](T* work, int size) {
      const auto call = [&](auto... reals) {
        fortran<T, "syevd", "heevd">(has_vectors ? 'V' : 'N', triangle(), m_, matrix, m_,
                                     output<Real>(Solver::kValues, m_), work, size, reals...,
                                     integers_.data(), static_cast<int>(integers_.size()), &info_);
      };
      kIsComplex ? call(reals_.data(), static_cast<int>(reals_.size())) : call();
    });
  }

  void eig() {
    auto* const values = output<c10::complex<Real>>(Solver::kValues, m_);
    T* const matrix = spare_matrix();
    reserve(2 * m_, 0);
    const char job = result_ != nullptr ? 'V' : 'N';
    with_work([&](T* work, int size) {
      if constexpr (kIsComplex) {
        fortran<T, "geev">('N', job, m_, matrix, m_, values, nullptr, 1, result_, m_, work, size,
                           reals_.data(), &info_);
      } else {
        fortran<T, "geev">('N', job, m_, matrix, m_, reals_.data(), reals_.data() + m_, nullptr, 1,
                           result_, m_, work, size, &info_);
      }
    });
    for (int i = 0; i < m_ && !kIsComplex; ++i) {
      values[i] = {reals_[i], reals_[m_ + i]};
    }
  }

  void svd() {
    const bool is_full = solver_.has(Solver::kFullMatrices);
    const char job = result_ == nullptr ? 'N' : is_full ? 'A' : 'S';
    const int right_rows = is_full ? n_ : least_;
    const int64_t least = least_;
    const int64_t most = std::max(m_, n_);
    const int64_t real_count =
        job == 'N' ? 7 * least : least * std::max(5 * least + 7, 2 * most + 2 * least + 1);
    reserve(kIsComplex ? real_count : 0, 8 * least);
    T* const matrix = spare_matrix();
    with_work_and_reals([&](T* work, int size, auto... reals) {
      fortran<T, "gesdd">(job, m_, n_, matrix, m_, output<Real>(Solver::kValues, least_), result_,
                          m_, output<T>(Solver::kExtra, int64_t{right_rows} * n_), right_rows, work,
                          size, reals..., integers_.data(), &info_);
    });
  }

  // Pivoting takes twice as long as the rest, and only a lack of rank needs it.
  void least_squares() {
    least_squares(/*pivots=*/false);
    if (solver_.has(Solver::kByPivotedQr) && info_ == 0 &&
        *output<int>(Solver::kExtra, 1) < least_) {
      least_squares(/*pivots=*/true);
    }
  }

  void least_squares(bool pivots) {
    T* const matrix = spare_matrix();
    if (height_ > m_) {
      std::fill_n(result_, int64_t{height_} * width_, T());
    }
    copy(result_, height_, Solver::kSides, m_, width_);
    const Real ratio = std::bit_cast<double>(bound_.kernel->numbers[Solver::kSmallestRatio]);
    Real* const values = output<Real>(Solver::kValues, least_);
    int* const rank = output<int>(Solver::kExtra, 1);
    if (work_.empty()) {
      reserve(std::max(2 * n_, 5 * least_), n_);
    }
    with_work_and_reals([&](T* work, int size, auto... reals) {
      if (solver_.has(Solver::kByPivotedQr)) {
        std::ranges::fill(integers_, pivots ? 0 : 1);  // whether each column is fixed
        fortran<T, "gelsy">(m_, n_, width_, matrix, m_, result_, height_, integers_.data(), ratio,
                            rank, work, size, reals..., &info_);
      } else if (solver_.has(Solver::kByIteratedSvd)) {
        fortran<T, "gelss">(m_, n_, width_, matrix, m_, result_, height_, values, ratio, rank, work,
                            size, reals..., &info_);
      } else if (solver_.has(Solver::kByDividedSvd)) {
        fortran<T, "gelsd">(m_, n_, width_, matrix, m_, result_, height_, values, ratio, rank, work,
                            size, reals..., integers_.data(), &info_);
        if (size < 0) {
          reserve(std::nextafter(reals_[0], std::numeric_limits<Real>::max()), integers_[0]);
        }
      } else {
        fortran<T, "gels">('N', m_, n_, width_, matrix, m_, result_, height_, work, size, &info_);
      }
    });
  }

  const BoundKernel& bound_;
  const Solver& solver_;
  const int m_ = solver_.rows;
  const int n_ = solver_.columns;
  const int least_ = std::min(m_, n_);
  const int height_ = solver_.result_rows;
  const int width_ = solver_.result_columns;

  int64_t index_ = 0;
  T* result_ = nullptr;
  int info_ = 0;
  std::vector<T, Aligned<T>> spare_;
  std::vector<T, Aligned<T>> work_;
  std::vector<Real, Aligned<Real>> reals_;
  std::vector<int> integers_;
};

// A thread for each matrix beats LAPACK's own threads, unless a few large ones leave some idle.
template <class T>
void solve_batch(const BoundKernel& bound, const Solver& solver) {
  constexpr int64_t kCostOfACall = 4096;
  constexpr int64_t kTermsWorthSharing = 1 << 24;
  const int64_t terms =
      solver.rows * solver.columns * std::max(solver.result_columns, solver.columns);
  const bool is_even = solver.batch % thread_count() == 0 || solver.batch >= 4 * thread_count();
  share_out(solver.batch, kCostOfACall + terms, is_even || terms < kTermsWorthSharing ? INT_MAX : 1,
            [&](int64_t, NextRange next) {
              const AloneIfNested alone;
              Lapack<T> lapack(bound, solver);
              for (int64_t begin = 0, end = 0; next(begin, end);) {
                for (; begin < end; ++begin) {
                  lapack.solve(begin);
                }
              }
            });
}

}  // namespace

void solve_by_lapack(const BoundKernel& bound, const Solver& solver) {
  try {
    switch (bound.kernel->arrays[Solver::kMatrix].access.dtype) {
      case DType::Float32:
        return solve_batch<float>(bound, solver);
      case DType::Float64:
        return solve_batch<double>(bound, solver);
      case DType::Complex64:
        return solve_batch<c10::complex<float>>(bound, solver);
      default:
        return solve_batch<c10::complex<double>>(bound, solver);
    }
  } catch (const std::bad_alloc&) {
    C10_THROW_ERROR(OutOfMemoryError, "The host has no memory left for LAPACK's work areas");
  }
}

}  // namespace ext::host
