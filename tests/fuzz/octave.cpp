#include "harness.hpp"

using namespace krylith::fuzz;

/// The words are the comments that describe a variable.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    return read_as_file("# name: A\n# type: " +
                        text_from(input, {"\n# name: b\n# type: ", "matrix", "sparse ", "complex ", "diagonal ",
                                          "scalar", " struct", "cell", "range", "\n# rows:", "\n# columns:", "\n# nnz:",
                                          "\n# ndims:", "\n# length:", " (1,2)", " 99999999999", "-", "e300"}));
}
