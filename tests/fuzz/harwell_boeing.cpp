#include "harness.hpp"

using namespace krylith::fuzz;

/// A header of any type, with formats that may be made of any words.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    const auto count = [&] { return " " + std::to_string(input.ConsumeIntegralInRange(0, 4)); };
    std::string text = "title\n";
    if (input.ConsumeIntegralInRange(0, 7) == 0) {
        text += input.PickValueInArray({"rhsrd case     r", "rhsrs case     c"}) + count() + count() + count();
    } else {
        text += "3 1 1 1" + count() + "\n" + input.PickValueInArray({"RUA", "CHA", "PSA", "RZA", "RSE", "CUE"}) +
                count() + count() + count() + count();
    }
    text += input.ConsumeBool() ? "\n(3I2) (4I2) (2F2.0) (1P,3E2.0)\n" : "\n(";
    return read_as_file(text + text_from(input, {"FGX", "MNX", "F  ", ".", "E+", "D", "-", "(", ")", ",", "I2", "1P",
                                                 "2X", "E9.2", "4096", "        "}));
}
