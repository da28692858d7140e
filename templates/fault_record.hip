// Where a kernel leaves an index that is out of range. The runtime includes this file too.
#pragma once

// It lies in the host's memory, and holds an index while `reported` differs from `taken`.
struct HkFaults {
  long long index;
  long long length;
  unsigned reported;  // Written by kernels, after the two above.
  unsigned taken;     // Written by the host.
  // Decides which thread may write. It lies in the device's memory, since not every bus carries atomics.
  unsigned* claims;
};
