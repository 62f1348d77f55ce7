// Every failure is one of these exceptions. Its text names the operation and the bad value.
#pragma once

#include <stdexcept>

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
  using Error::Error;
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
