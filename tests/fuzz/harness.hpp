#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <string>
#include <string_view>
#include <vector>

namespace krylith::fuzz {

/// This process's input file.
const std::string& scratch_file();

/// Each byte of the input stands for one of `words` or for a small integer, and a few for themselves. So the fuzzer
/// needs no corpus to write what a parser takes.
std::string text_from(FuzzedDataProvider& input, const std::vector<std::string_view>& words);
/// Likewise, each stands for a number of this type: a small integer, or any bits that follow.
template <class Number>
std::string numbers_from(FuzzedDataProvider& input, std::size_t count) {
    std::string bytes;
    for (; count > 0 && input.remaining_bytes() > 0; --count) {
        const int code = input.ConsumeIntegral<std::uint8_t>();
        const auto small = static_cast<Number>(code % 6);
        bytes += code < 240 ? std::string(reinterpret_cast<const char*>(&small), sizeof(small))
                            : input.ConsumeBytesAsString(sizeof(small));
    }
    return bytes;
}

/// A .npy file of up to three dimensions, which is mostly sound.
std::string numpy_file_from(FuzzedDataProvider& input);

/// Writes the scratch file, and reads it.
int read_as_file(const std::string& bytes);

/// Reads all that the file holds, and aborts if what is accepted is no valid matrix.
void read_scratch_file();

}  // namespace krylith::fuzz
