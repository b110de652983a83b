#include "harness.hpp"

using namespace krylith::fuzz;

/// Variables with mostly sound headers.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    std::string bytes;
    while (input.remaining_bytes() > 0) {
        const std::int32_t code = input.PickValueInArray({0, 1, 2, 10, 22, 50});
        const std::int32_t name_bytes = 2;
        bytes.append(reinterpret_cast<const char*>(&code), 4).append(numbers_from<std::int32_t>(input, 3));
        bytes.append(reinterpret_cast<const char*>(&name_bytes), 4).append("A", 2);
        bytes += numbers_from<double>(input, input.ConsumeIntegralInRange(0, 40));
    }
    return read_as_file(bytes);
}
