#include "harness.hpp"

using namespace krylith::fuzz;

/// The words are those that a dialect turns on.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    return read_as_file(
        text_from(input, {",", ";", "\t", " ",  "\"", "\r\n", "0", "1",  "2",     ".",  ".5", ",5",   "234",     "e3",
                          "-", "+", "j",  "im", "(",  ")",    "b", "V1", "index", "re", "# ", "sep=", "\xFF\xFE"}));
}
