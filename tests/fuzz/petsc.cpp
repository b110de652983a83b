#include "harness.hpp"

/// Each byte stands for one integer of the file: a small number, a class number, or any bits that follow.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    const int bits = input.ConsumeBool() ? 64 : 32;
    std::string bytes;
    while (input.remaining_bytes() > 0) {
        std::int64_t number = input.ConsumeIntegral<std::int8_t>();
        if (number < -64) {
            number = input.ConsumeIntegral<std::int64_t>();
        } else if (number > 64 || bytes.empty()) {
            number = input.PickValueInArray({1211214, 1211216, 1211218, 1211221});
        }
        for (int shift = bits - 8; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
    }
    return krylith::fuzz::read_as_file(bytes);
}
