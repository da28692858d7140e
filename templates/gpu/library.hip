// The functions that few kernels call, and so only those include. All are the vendor's.
#pragma once
#include "gpu/math.hip"

namespace hk {

HK_FOR_LIBRARY_FUNCTIONS(HK_VENDOR_FUNCTION)
HK_FOR_GPU_LIBRARY_FUNCTIONS(HK_VENDOR_FUNCTION)
HK_VENDOR_FUNCTION(erfinv)
HK_VENDOR_FUNCTION_OF_TWO(atan2)
HK_VENDOR_FUNCTION_OF_TWO(copysign)

}  // namespace hk
