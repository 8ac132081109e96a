// One instruction set's loops for products.
#include "targets/host/simd/few_rows.h"
#include "targets/host/simd/nibbles.h"
#include "targets/host/simd/packing.h"
#include "targets/host/simd/score_loops.h"
#include "targets/host/simd/tile_product.h"
#include "targets/host/simd/window_loops.h"

namespace ext::host::EXT_ISA {
namespace {

template <class T>
constexpr ProductLoops<T> kLoops{kLanes<T>,
                                 kMostVectors* kLanes<T>,
                                 kTermsBetweenPrefetches<T>,
                                 multiply<T>,
                                 widen<T>,
                                 copy<T>,
                                 transpose<T>,
                                 add_dots<T>,
                                 add_multiples<T>,
                                 copy_windows<T>,
                                 correlate_windows<T>,
                                 weigh_windows<T>,
                                 weigh_pixels<T>,
                                 correlate_pixels<T>,
                                 adjust<T>,
                                 exponentiate<T>,
                                 scale<T>,
                                 differentiate<T>};

}  // namespace

const ProductKernels kProductKernels{kLoops<float>, kLoops<double>, widen_nibbles, add_nibble_dots};

}  // namespace ext::host::EXT_ISA
