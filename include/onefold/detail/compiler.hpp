// Names an inline namespace for templates that nvcc and a host compiler make differently, so that one program
// can have both.
#pragma once

#ifdef __CUDACC__
#define ONEFOLD_COMPILER with_kernels
#else
#define ONEFOLD_COMPILER host_only
#endif
