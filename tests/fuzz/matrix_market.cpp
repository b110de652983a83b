#include "harness.hpp"

/// Most inputs get a valid banner, so that the fuzzer needs no corpus to reach the entries.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    std::string text;
    if (input.ConsumeIntegralInRange(0, 7) > 0) {
        text = "%%MatrixMarket";
        text += input.PickValueInArray({" matrix", " vector"});
        text += input.PickValueInArray({" coordinate", " array"});
        text += input.PickValueInArray({" real", " complex", " pattern"});
        text += input.PickValueInArray({" general\n", " symmetric\n", " skew-symmetric\n", " hermitian\n"});
    }
    return krylith::fuzz::read_as_file(text + input.ConsumeRemainingBytesAsString());
}
