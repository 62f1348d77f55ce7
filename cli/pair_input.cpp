#include "pair_input.hpp"

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "io/source.hpp"
#include "onefold/error.hpp"
#include "print.hpp"

namespace onefold::cli {

using detail::join;

PairInput::PairInput(const std::string& path, std::optional<DType> raw_type,
                     std::optional<std::int64_t> dimensions)
    : file_(io::Source(path).file(), raw_type),
      memory_(detail::allocate_on_host(static_cast<double>(file_.bytes()), path)) {
  const io::ArrayLayout& layout = file_.layout();
  Shape shape = layout.shape;
  if (dimensions) {
    if (shape.size() == 1 && shape[0] % *dimensions == 0) shape = {shape[0] / *dimensions, *dimensions};
    if (shape.size() < 2 || shape.back() != *dimensions) {
      throw FileError(join(path, ": its shape ", detail::shape_text(shape), " does not make points of ",
                           *dimensions, " dimensions"));
    }
  }
  Shape strides(shape.size(), 1);
  const bool reversed = layout.fortran_order && layout.shape.size() > 1;
  for (std::size_t k = 1; k < shape.size() && file_.count() > 0; ++k) {
    const std::size_t axis = reversed ? k : shape.size() - 1 - k;
    const std::size_t inner = reversed ? axis - 1 : axis + 1;
    strides[axis] = strides[inner] * shape[inner];
  }
  view_ = {memory_.get(), layout.type, shape, strides};
}

void PairInput::read() const {
  if (const std::int64_t extra = file_.trailing_bytes(); extra > 0) {
    print_message(join("note: ", file_.path(), ": the ", extra, " bytes after the array are ignored"));
  }
  file_.read(0, file_.count(), memory_.get());
}

}  // namespace onefold::cli
