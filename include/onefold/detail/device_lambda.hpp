// What nvcc lets host code know of a lambda that is marked __device__.
#pragma once

namespace onefold::detail {

#ifdef __CUDACC_EXTENDED_LAMBDA__
template <class Function>
inline constexpr bool kIsDeviceLambda = __nv_is_extended_device_lambda_closure_type(Function);
#else
template <class Function>
inline constexpr bool kIsDeviceLambda = false;
#endif

// From CUDA 12.3 on, a trailing return type shows.
#if defined(__CUDACC_EXTENDED_LAMBDA__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1203
template <class Function>
inline constexpr bool kHidesItsResult =
    kIsDeviceLambda<Function> && !__nv_is_extended_device_lambda_with_preserved_return_type(Function);
#else
template <class Function>
inline constexpr bool kHidesItsResult = kIsDeviceLambda<Function>;
#endif

}  // namespace onefold::detail
