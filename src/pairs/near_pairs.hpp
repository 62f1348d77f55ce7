// The pairs within a radius, for the outputs that need their displacements or every image.
#pragma once

#include "pairs/tasks.hpp"

namespace onefold::detail {

// For Euclidean distances, open or in a box. Its pointers are to where the work runs. The arrays of two are
// for the rows and the columns, and may be null. They go by position on the CPU, and by index on a GPU.
struct NearPairs {
  PairTasks tasks;     // with one part
  double radius;       // tiles past it are skipped
  double most_square;  // pairs past it are left out
  const double* weights[2] = {};
  const uint32_t* molecules[2] = {};  // in one of them, the nearest images are no pair

  // Each pair also has the images that these lattice vectors, and their opposites, add to its nearest. They
  // lie in leaves, as points do.
  const double* lattice = nullptr;
  int64_t lattice_count = 0;
  bool own_images = false;  // the rows are among the columns
  bool skips_nearest = false;

  // Only displacements d with (d . axis)^2 >= cone * d^2.
  const double* axis = nullptr;
  double cone = 0;

  bool is_sparse = false;  // the radius is a small part of the points' extent

  // What the CPU's batches hold besides.
  bool lists_columns = false;
  bool measures = false;  // the squares and the distances

  // What lies within half the least width has fractional coordinates below a half, so wrapping finds it.
  ONEFOLD_INLINE bool wrapping_suffices() const {
    bool suffices = true;
    for (const double width : tasks.space.periods)
      suffices &= __builtin_sqrt(most_square) + tasks.space.slack < 0.499 * width;
    return suffices;
  }
};

}  // namespace onefold::detail
