// How a bad index gets from a kernel to the caller.
#pragma once

#include <hipkiln/plan.hpp>

#include "generator/scalar/indices.hpp"
#include "templates/fault_record.hip"

namespace hipkiln::device {

using Faults = HkFaults;

// For a launch whose kernels have ended when they return.
class OwnFaults {
 public:
  OwnFaults() = default;
  OwnFaults(const OwnFaults&) = delete;
  OwnFaults& operator=(const OwnFaults&) = delete;

  Faults* record() { return &record_; }

  void raise() const {
    if (record_.reported != record_.taken) scalar::refuse_index(record_.index, record_.length);
  }

 private:
  unsigned claims_ = 0;
  Faults record_{.claims = &claims_};
};

// For a device whose kernels run on after their launches have returned.
class LateFaults {
 public:
  virtual ~LateFaults() = default;

  // Obtains the records' memory, the first time. Neither of the others allocates, locks or waits.
  virtual void reserve() = 0;
  [[nodiscard]] virtual Faults* record_for(Stream stream) = 0;
  // Throws IndexError for an index that has been reported and not yet raised.
  virtual void raise_before_launch(Stream stream) = 0;
};

}  // namespace hipkiln::device
