#include "harness.hpp"

using namespace krylith::fuzz;

/// Both the binary form and the text.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    if (input.ConsumeBool()) {
        std::string bytes = "%%NVAMGBinary\n" + numbers_from<std::int32_t>(input, input.ConsumeIntegralInRange(9, 20));
        return read_as_file(bytes + numbers_from<double>(input, size));
    }
    std::string text = "%%MatrixMarket matrix coordinate ";
    text += input.PickValueInArray({"real general", "complex hermitian", "pattern general"});
    text += input.PickValueInArray({"\n%%AMGX rhs", "\n%%NVAMG 2 2 diagonal", "\n%%AMGX"});
    return read_as_file(text + text_from(input, {" diagonal", " rhs", " solution", " base0", ".5", " 999999999999"}));
}
