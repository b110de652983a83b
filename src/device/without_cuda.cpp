// What stands in a build without the CUDA toolkit for device/cuda/gpu_device.cpp.
#include "core/errors.hpp"
#include "device/create.hpp"

#if !KRYLITH_WITH_CUDA
namespace krylith {

VisibleGpus visible_gpus() { return {{}, "this build has no CUDA support"}; }

std::unique_ptr<Device> make_gpu_device(int /*ordinal*/, int /*threads*/) { fail("{}", visible_gpus().why_none); }

}  // namespace krylith
#endif
