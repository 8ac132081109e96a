"""The one table of results that need not equal CPU's within PyTorch's default tolerances."""

import dataclasses
import fnmatch
import functools
from collections.abc import Callable

import mpmath
import torch
from inputs import COMPLEX, FLOATS, HALVES, WIDE_UNSIGNED
from opinfo_checks import (
    any_branch_of_the_logarithm,
    any_imaginary_part_of_an_infinite_variance,
    any_index_of_a_tie,
    any_infinity_on_overflow,
    any_nonfinite_in_bicubic,
    any_of_the_scattered_values,
    any_order_of_ties,
    any_unbounded_mean,
    any_values,
    any_values_if_drawn,
    cpu_writes_a_contiguous_out,
    is_under_cpus_out,
    limits_for_extreme_shapes,
    mpmath_decides,
    nan_gives_nan,
    nan_has_no_rank,
    no_further_from_float64,
    overlaps_itself,
    rounded_from_float64,
    with_copies_at,
    with_wider_dtype_on_cpu,
    without_overlap_at,
    zero_where_all_terms_vanish,
)
from opinfo_factors import (
    any_eigenvectors,
    any_singular_member,
    any_singular_vectors,
    any_spoilt_spectrum,
    as_exact_as_cpu_on_the_whole,
    cpu_finds_the_rank_by_svd,
    spoilt_in_any_way_on_cuda,
    works_where_mkl_refuses,
)
from opinfo_products import with_exact_products, within_attentions_bound, within_the_products_bound

from torch_ext.opinfo import DTYPES


@dataclasses.dataclass
class Excused:
    entries: str
    check: Callable
    reason: str
    dtypes: list = dataclasses.field(default_factory=lambda: DTYPES)


EXCEPTIONS = [
    # The rule for products, in the three ways that an entry can hold one.
    Excused(
        """__rmatmul__ addbmm addmm* addmv addr baddbmm bmm dot einsum inner linalg.multi_dot
        linalg.vecdot matmul mm mv tensordot vdot *.conv* nn.functional.linear""",
        within_the_products_bound,
        "the terms may be added in any order",
        FLOATS + COMPLEX,
    ),
    Excused("*.scaled_dot_product_attention", within_attentions_bound, "so may these", FLOATS),
    Excused(
        "corrcoef cov linalg.matrix_power *.multi_head_attention_forward",
        with_exact_products,
        "and these, where later steps magnify the last bits",
        FLOATS + COMPLEX,
    ),
    Excused(
        "linalg.lstsq*",
        cpu_finds_the_rank_by_svd,
        "CPU's gelsy starts from columns in an order that it has not initialised",
    ),
    # PyTorch leaves these open.
    Excused(
        "fft.*fft fft.*fft[2n] *stft",
        works_where_mkl_refuses,
        "as it does an empty batch, or 8 axes",
    ),
    Excused("fft.*fft fft.*fft[2n] stft", any_spoilt_spectrum, "FFTs differ in their steps"),
    Excused("empty* new_empty*", any_values, "the memory is not initialised"),
    Excused(
        """bernoulli cauchy exponential geometric log_normal multinomial normal* rand* uniform
        *_lowrank nn.*dropout* *.fractional_max_pool?d *.rrelu *.scaled_dot_product_attention
        *.multi_head_attention_forward""",
        any_values_if_drawn,
        "each device has its own random stream; test_random.py checks the distributions",
    ),
    Excused(
        "linalg.matrix_power",
        any_singular_member,
        "whether a pivot cancels exactly depends on the kernels that LAPACK has for the processor",
    ),
    Excused("linalg.eigh linalg.eig", any_eigenvectors, "each vector may have any phase"),
    Excused("linalg.svd svd", any_singular_vectors, "so may each pair of these"),
    Excused(
        "linalg.svd svd linalg.pinv linalg.pinv.singular pinverse",
        spoilt_in_any_way_on_cuda(torch.isinf),
        "of an infinity, LAPACK makes NaN for some shapes and processors, and an error for others",
        FLOATS,
    ),
    Excused(
        "cholesky_inverse linalg.ldl_factor*",
        spoilt_in_any_way_on_cuda(lambda x: ~x.isfinite()),
        "how far NaN spreads, and which pivot it makes, depends on the order of the steps",
        FLOATS,
    ),
    Excused("sort median nanmedian mode", any_index_of_a_tie(1), "ties may give any index"),
    Excused("topk kthvalue", any_index_of_a_tie(2), "so may these; unsorted topk has any order"),
    Excused(
        "mode unique",
        nan_has_no_rank,
        "CPU sorts rows by <, so where NaN ends up depends on its C++ library",
        FLOATS,
    ),
    Excused(
        "logcumsumexp",
        any_branch_of_the_logarithm,
        "the imaginary part is defined up to whole turns",
        COMPLEX,
    ),
    Excused(
        "cov",
        any_imaginary_part_of_an_infinite_variance,
        "with no degree of freedom, it is the BLAS's rounding error divided by zero",
        COMPLEX,
    ),
    Excused(
        "std_mean* var_mean*",
        any_unbounded_mean(0),
        "CPU's running mean turns an infinity into NaN, unless it comes last",
    ),
    Excused("native_layer_norm native_group_norm", any_unbounded_mean(2), "so it does in these"),
    Excused("*.embedding", without_overlap_at(0), "max_norm writes, so an overlap is undefined"),
    Excused("*.batch_norm", without_overlap_at(1, 2), "so it is in running statistics"),
    Excused(
        "*native_batch_norm* _batch_norm_with_update", without_overlap_at(3, 4), "and in these"
    ),
    Excused(
        """cauchy exponential geometric log_normal normal.in_place uniform diagonal_scatter
        select_scatter slice_scatter""",
        with_copies_at(0, when=lambda x, _: overlaps_itself(x) and 0 not in x.stride()),
        "and in these, where no stride of 0 gives it away; on a GPU it is a race",
    ),
    Excused(
        "*.logsigmoid",
        with_copies_at(0, when=is_under_cpus_out),
        "an out= that overlaps part of the input is undefined, and here CPU does not refuse it",
    ),
    Excused(
        "*.interpolate.bi* *.interpolate.nearest* *upsample_*",
        rounded_from_float64,
        "CPU resamples no wider integer than uint8, so a tie may round either way",
        WIDE_UNSIGNED,
    ),
    Excused("argsort", any_order_of_ties, "an unstable sort may order ties in any way"),
    Excused("scatter", any_of_the_scattered_values, "of duplicate indices, any one may win"),
    Excused(
        "mul __rmul__ square ldexp",
        any_infinity_on_overflow,
        "CPU's scalar loop fuses a product that its vector loop lets overflow",
        COMPLEX,
    ),
    Excused(
        "pow __rpow__ float_power",
        any_infinity_on_overflow,
        "a huge angle has no correct digit, so the quadrant depends on the C library",
        COMPLEX,
    ),
    Excused(
        "grid_sampler_2d",
        any_nonfinite_in_bicubic,
        "CPU weighs rows first, so infinities meet in another order",
    ),
    # CPU is the less exact one.
    Excused("special.*_polynomial_*", nan_gives_nan, "CPU returns an unset variable"),
    *[
        Excused(name, limits_for_extreme_shapes(name == "igammac"), "CPU's lgamma overflows")
        for name in ("igamma", "igammac")
    ],
    Excused(
        "pow __rpow__",
        no_further_from_float64,
        "CPU rounds the logarithm to float32",
        [torch.complex64],
    ),
    Excused("special.i0e", no_further_from_float64, "CPU's scalar loop rounds each step", HALVES),
    Excused("special.i1", no_further_from_float64, "CPU's series is short", [torch.float32]),
    Excused(
        "tril triu linalg.lu lu_unpack",
        cpu_writes_a_contiguous_out,
        "CPU writes past a permuted batch of out=",
    ),
    Excused(
        "masked.median",
        with_copies_at(0, when=lambda x, _: x.is_cpu and 0 in x.stride()),
        "CPU reads past an expanded dimension",
    ),
    Excused("narrow_copy", cpu_writes_a_contiguous_out, "CPU ignores the strides of out="),
    Excused("*.gelu", cpu_writes_a_contiguous_out, "CPU's oneDNN kernel loses a transposed out="),
    Excused(
        "*.gelu",
        no_further_from_float64,
        "CPU's oneDNN kernel makes NaN of infinity",
        [torch.float32],
    ),
    Excused(
        "native_group_norm",
        with_copies_at(1, 2, when=lambda x, _: x.is_cpu),
        "CPU ignores the strides of the parameters",
    ),
    Excused(
        "add sub rsub",
        no_further_from_float64,
        "CPU's scalar loop rounds alpha's product to the half type",
        HALVES,
    ),
    Excused(
        "log_softmax masked.log_softmax",
        no_further_from_float64,
        "CPU rounds the sum of exponentials to the half type",
        HALVES,
    ),
    Excused(
        "fmod remainder __rmod__",
        no_further_from_float64,
        "CPU's vector loop gives NaN where the quotient overflows float32",
        [torch.bfloat16, torch.float32],
    ),
    Excused("nansum nanmean", no_further_from_float64, "CPU rounds partial sums", HALVES),
    Excused(
        "*batch_norm* *group_norm *.instance_norm *layer_norm *.binary_cross_entropy *.nll_loss",
        no_further_from_float64,
        "CPU rounds the steps in between to the half type",
        HALVES,
    ),
    Excused(
        "*.interpolate.bilinear *.upsample_bilinear",
        no_further_from_float64,
        "in large images, CPU rounds steps in between to the half type",
        HALVES,
    ),
    Excused("_unsafe_masked_index_put_*", no_further_from_float64, "CPU rounds each sum", HALVES),
    Excused("matrix_exp", no_further_from_float64, "CPU's series is far off, or NaN", HALVES),
    Excused("logit", no_further_from_float64, "CPU rounds the odds to the half type", HALVES),
    Excused(
        """_segment_reduce.* index_reduce.*
        *.adaptive_avg_pool3d *.interpolate.area *.interpolate.bicubic *.interpolate.linear
        *.interpolate.trilinear *.upsample_bilinear""",
        no_further_from_float64,
        "CPU rounds weights or partial sums to the half type",
        HALVES,
    ),
    Excused(
        "grid_sampler_?d *.grid_sample",
        with_wider_dtype_on_cpu(dict.fromkeys(HALVES, torch.float32)),
        "CPU rounds places to the half type, and reads outside a large image",
        HALVES,
    ),
    Excused("*.grid_sample", no_further_from_float64, "as in float32, places lose digits", HALVES),
    Excused(
        "hash_tensor",
        with_wider_dtype_on_cpu(dict.fromkeys(WIDE_UNSIGNED, torch.int64)),
        "CPU has no kernel, and the result is uint64 for any input",
        WIDE_UNSIGNED,
    ),
    Excused("*.avg_pool3d", cpu_writes_a_contiguous_out, "CPU ignores the strides of out="),
    Excused(
        "polygamma* special.airy_ai special.bessel_* special.*_polynomial_* *.grid_sample",
        no_further_from_float64,
        "CPU's phases and recurrences lose digits in float32, or overflow on the way",
        [dtype for dtype in DTYPES if dtype not in [*HALVES, torch.float64]],
    ),
    Excused("special.zeta", zero_where_all_terms_vanish, "CPU multiplies that 0 by infinity"),
    *[
        Excused(f"special.{name}", mpmath_decides(exact), "CPU has six digits", [torch.float64])
        for name, exact in {
            "airy_ai": mpmath.airyai,
            "bessel_j0": mpmath.j0,
            "bessel_j1": mpmath.j1,
            "bessel_y0": functools.partial(mpmath.bessely, 0),
            "bessel_y1": functools.partial(mpmath.bessely, 1),
        }.items()
    ],
    *[
        Excused(f"special.{name}", mpmath_decides(exact), "CPU halves a tiny x to 0", FLOATS)
        for name, exact in {
            "modified_bessel_k0": functools.partial(mpmath.besselk, 0),
            "modified_bessel_k1": functools.partial(mpmath.besselk, 1),
            "scaled_modified_bessel_k0": lambda x: mpmath.besselk(0, x) * mpmath.exp(x),
            "scaled_modified_bessel_k1": lambda x: mpmath.besselk(1, x) * mpmath.exp(x),
        }.items()
    ],
    # Last, so that these see the results with all free choices taken out.
    Excused(
        """fft.*fft fft.*fft[2n] *stft cholesky* geqrf logdet lu lu_solve matrix_exp norm.nuc ormqr
        pinverse qr svd triangular_solve linalg.cholesky* linalg.cond linalg.*det linalg.eig*
        linalg.householder_product linalg.*inv* linalg.l* linalg.matrix_[np]* linalg.norm*
        linalg.qr linalg.*solve* linalg.svd* *.silu.complex""",
        as_exact_as_cpu_on_the_whole,
        "stable algorithms differ in their steps, and the condition magnifies that",
        [dtype for dtype in DTYPES if dtype not in (*HALVES, torch.float64, torch.complex128)],
    ),
    Excused(
        "*.embedding_bag",
        as_exact_as_cpu_on_the_whole,
        "CPU rounds partial sums, of rows that max_norm has rounded already",
        HALVES,
    ),
    Excused(
        "*.linear_cross_entropy*",
        as_exact_as_cpu_on_the_whole,
        "a loss is the difference of numbers that were rounded to the half type",
        HALVES,
    ),
]


def checks_for(name, dtype):
    return [
        functools.partial(exception.check, name=name)
        if exception.check is within_the_products_bound
        else exception.check
        for exception in EXCEPTIONS
        if dtype in exception.dtypes
        and any(fnmatch.fnmatchcase(name, pattern) for pattern in exception.entries.split())
    ]
