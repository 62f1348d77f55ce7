"""The operators that are known not to sum. The switch takes any other for one that may."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch

from onefold.torch._aten_layers import ELEMENTWISE_LOSSES, LIKELIHOOD_LOSSES, NO_REDUCTION

_MAKING = """
    arange empty empty_like empty_permuted empty_strided eye fill from_file full full_like linspace logspace
    new_empty new_empty_strided new_full new_ones new_zeros ones ones_like scalar_tensor tril_indices
    triu_indices zero zeros zeros_like _efficientzerotensor _new_zeros_with_same_feature_meta bartlett_window
    blackman_window hamming_window hann_window kaiser_window fft_fftfreq fft_rfftfreq
"""
_DRAWING = """
    bernoulli cauchy exponential geometric log_normal native_dropout normal normal_functional rand rand_like
    randint randint_like randn randn_like random randperm uniform rrelu_with_noise _fused_dropout
"""
# Where an index is repeated, which element is written may be left open. That is no sum.
_MOVING = """
    block_diag cat channel_shuffle constant_pad_nd copy diag_embed diagonal_backward diagonal_scatter
    embedding flip gather im2col index index_copy index_fill index_select lift lift_fresh_copy masked_scatter
    masked_scatter_backward masked_select max_unpool2d max_unpool3d narrow_copy native_channel_shuffle
    pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d reflection_pad3d repeat repeat_interleave
    replication_pad1d replication_pad2d replication_pad3d resize resize_as roll rot90 select_backward
    select_scatter set slice_backward slice_scatter as_strided_scatter stack take tril triu unsafe_split
    unsafe_split_with_sizes upsample_nearest1d upsample_nearest2d upsample_nearest3d _chunk_cat _copy_from
    _lazy_clone _pack_padded_sequence _pin_memory _reshape_copy _to_copy _unsafe_index _unsafe_masked_index
    _unsafe_view _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
"""
_COMPARING = """
    adaptive_max_pool2d adaptive_max_pool3d all allclose amax amin aminmax any argmax argmin bucketize
    count_nonzero cummax cummin fractional_max_pool2d fractional_max_pool3d isin kthvalue max
    max_pool2d_with_indices max_pool3d_with_indices median min mode nanmedian nonzero nonzero_static
    searchsorted sort topk unique_consecutive unique_dim _is_all_true _is_any_true _unique _unique2
"""
# Those that lack PyTorch's tag for it.
_ELEMENTWISE = """
    addr binary_cross_entropy_backward complex elu_backward floor_divide gelu gelu_backward glu glu_backward
    hardshrink_backward hardsigmoid_backward hardswish hardswish_backward hardtanh_backward
    huber_loss_backward leaky_relu leaky_relu_backward log_sigmoid_backward log_sigmoid_forward mish_backward
    mse_loss_backward nll_loss2d_backward nll_loss_backward polar rrelu_with_noise_backward
    smooth_l1_loss_backward soft_margin_loss_backward softplus_backward softshrink_backward
    _amp_foreach_non_finite_check_and_unscale _amp_update_scale _fused_adagrad _fused_adam _fused_adamw
    _fused_sgd _masked_scale _prelu_kernel _prelu_kernel_backward __irshift__ __ilshift__
"""
_ASKING = """
    dense_dim dim is_coalesced is_contiguous is_pinned is_same_size is_set_to numel record_stream size
    sparse_dim storage_offset stride sym_constrain_range sym_constrain_range_for_size sym_is_contiguous
    sym_numel sym_size sym_storage_offset sym_stride _assert_async _assert_scalar _assert_tensor_metadata
    _fused_sdp_choice _has_same_storage_numel _linalg_check_errors _local_scalar_dense _nnz
    _nested_tensor_from_mask_left_aligned
"""
_SUMLESS = frozenset(" ".join([_MAKING, _DRAWING, _MOVING, _COMPARING, _ELEMENTWISE, _ASKING]).split())

# An argument that decides whether the operator sums, and the values for which it does not.
_SUMLESS_IF: dict[str, tuple[str, Sequence[Any]]] = {
    **dict.fromkeys(["index_put", "_index_put_impl", "_unsafe_index_put", "put"], ("accumulate", [False])),
    **dict.fromkeys(["index_reduce", "scatter", "scatter_reduce"], ("reduce", [None, "amax", "amin"])),
    **dict.fromkeys([*ELEMENTWISE_LOSSES, *LIKELIHOOD_LOSSES], ("reduction", [NO_REDUCTION])),
    "linalg_vector_norm": ("ord", [torch.inf, -torch.inf]),
    "bincount": ("weights", [None]),
}

# On integers these have one answer in any order, even where they wrap.
EXACT_ON_INTEGERS = frozenset(["cumprod", "prod", "_int_mm"])


def name_of(overload: Any) -> str:
    """The same for an ATen operator's forms in place and on lists. Any other's has its namespace."""
    name = str(overload._schema.name).removeprefix("aten::").removeprefix("_foreach_")
    return name if name.endswith("__") else name.removesuffix("_")


def is_a_view(overload: Any) -> bool:
    return bool(overload.is_view) or torch.Tag.inplace_view in overload.tags


def is_a_question(overload: Any) -> bool:
    return overload.namespace in ("prim", "profiler") or name_of(overload) in _ASKING.split()


def _is_elementwise(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None)
    forms = [] if packet is None else [getattr(packet, form) for form in packet.overloads()]
    return name != "mvlgamma" and any(torch.Tag.pointwise in form.tags for form in forms)


@cache
def sumless_test(overload: Any) -> Callable[[Sequence[Any], dict[str, Any]], bool]:
    """Returns one of a call's arguments and keywords. It holds only for dense tensors."""
    name = name_of(overload)
    if overload.namespace != "aten":
        return lambda arguments, keywords: overload.namespace == "onefold" or is_a_question(overload)
    if name not in _SUMLESS_IF:
        is_sumless = (
            name in _SUMLESS
            or is_a_view(overload)
            or torch.Tag.view_copy in overload.tags
            or _is_elementwise(name)
        )
        return lambda arguments, keywords: is_sumless
    role, values = _SUMLESS_IF[name]
    names = [argument.name for argument in overload._schema.arguments]
    if role not in names:
        return lambda arguments, keywords: None in values
    place = names.index(role)
    default = overload._schema.arguments[place].default_value

    def test(arguments: Sequence[Any], keywords: dict[str, Any]) -> bool:
        value = arguments[place] if place < len(arguments) else keywords.get(role, default)
        return not isinstance(value, torch.Tensor) and value in values

    return test
