// Every failure is one of these exceptions. Its text names the operation and the bad value.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace onefold {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The call is wrong: a type, a size, a pointer or an option.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// The wrong thing is an element type.
class DTypeError : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// An exact integer result does not fit the type that was asked for.
class OverflowError : public Error {
 public:
  using Error::Error;
};

/// A file or a saved state is missing, damaged or cannot be written.
class FileError : public Error {
 public:
  /// The refusals that the caller has a remedy for.
  enum class Kind : std::uint8_t {
    other,
    exists,         ///< `force` replaces the file
    unfinished,     ///< an earlier run left part of it: `resume` finishes it, and `force` starts again
    not_resumable,  ///< that part is damaged or another job's: `force` alone starts again
    write_failed,   ///< what was written is kept, and `resume` finishes it
    not_npy,        ///< it may be raw binary
    not_raw,        ///< it was to be read as raw binary, and is a .npy file
    opaque_type,    ///< its elements are two bytes of no type, as NumPy saves bfloat16
  };

  explicit FileError(const std::string& message, Kind kind = Kind::other, int error_number = 0)
      : Error(message), kind_(kind), error_number_(error_number) {}

  Kind kind() const { return kind_; }

  /// The `errno` of the cause, or 0 if it has none.
  int error_number() const { return error_number_; }

 private:
  Kind kind_;
  int error_number_;
};

/// There is no usable GPU, or a CUDA call failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// Host or device memory cannot hold what the call needs.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace onefold
