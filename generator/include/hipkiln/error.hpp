#pragma once

#include <hipkiln/export.h>

#include <stdexcept>

namespace hipkiln {

/// The base of everything that hipkiln throws.
class HIPKILN_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A spec or an argument is wrong. The message names the key or tensor, and its value.
class HIPKILN_API SpecError : public Error {
 public:
  using Error::Error;
};

/// An index that came from data is out of range. The message names it, and the axis's length.
class HIPKILN_API IndexError : public SpecError {
 public:
  using SpecError::SpecError;
};

/// A compiler is missing, failed, crashed or hung. The message carries its log.
class HIPKILN_API CompileError : public Error {
 public:
  using Error::Error;
};

/// A device is missing, or refused or faulted on a call.
class HIPKILN_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A file that the caller named can't be read or written.
class HIPKILN_API FileError : public Error {
 public:
  using Error::Error;
};

/// A defect in hipkiln itself.
class HIPKILN_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace hipkiln
