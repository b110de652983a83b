#include "harness.hpp"

using namespace krylith::fuzz;

/// A sound file, of which a part is then replaced.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    std::string bytes = numpy_file_from(input);
    const std::size_t first = input.ConsumeIntegralInRange<std::size_t>(0, bytes.size());
    const std::size_t count = input.ConsumeIntegralInRange(0, 8);
    return read_as_file(bytes.replace(first, count, input.ConsumeRemainingBytesAsString()));
}
