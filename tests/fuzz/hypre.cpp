#include "harness.hpp"

using namespace krylith::fuzz;

/// The first line has the range of a matrix or of a vector.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    const std::string head =
        input.PickValueInArray({"0 2 0 2\n0 0 1.0\n", "1 3\n1 1.0\n2 1.0\n3 ", "0 1 0 1\n0 0 1 , 2\n", ""});
    return read_as_file(head + text_from(input, {" ,", ".5", "-", " -1", " 999999999999999", "e+00"}));
}
