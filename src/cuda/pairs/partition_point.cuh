#pragma once

namespace onefold::cuda {

// The length of the run at the start of [0, count) for which `passes` holds. It holds for nothing later.
template <class Count, class Passes>
__device__ Count partition_point(Count count, Passes passes) {
  Count first = 0;
  while (count > 0) {
    const Count half = count / 2;
    const bool later = passes(first + half);
    first += later ? half + 1 : 0;
    count = later ? count - half - 1 : half;
  }
  return first;
}

}  // namespace onefold::cuda
