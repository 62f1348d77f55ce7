#include "base/paths.hpp"

namespace onefold::detail {

int*& watched_paths() {
  static int* paths = nullptr;
  return paths;
}

}  // namespace onefold::detail
