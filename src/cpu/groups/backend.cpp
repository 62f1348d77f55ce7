#include "cpu/groups/groups.hpp"

namespace onefold::cpu {

using namespace detail;

const GroupBackend& group_backend() {
  static constexpr GroupBackend kBackend{sum_in_table,    reduce_in_states, sort_rows,
                                         sum_sorted_rows, reduce_in_stages, select_in_stages};
  return kBackend;
}

}  // namespace onefold::cpu
