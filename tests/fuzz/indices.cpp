// The checks on shapes, offsets and indices. The HDF5 file itself is always sound, since HDF5 parses that.

#include "core/errors.hpp"
#include "harness.hpp"
#include "io/hdf5/file.hpp"

namespace {

using krylith::Index;
using namespace krylith::io::hdf5;

Index number(FuzzedDataProvider& input) {
    const Index small = input.ConsumeIntegral<std::uint8_t>();
    return small < 240 ? small % 6 : input.ConsumeIntegral<Index>();
}

void add_list(const Handle& group, const char* name, FuzzedDataProvider& input) {
    std::vector<Index> values(input.ConsumeIntegralInRange(0, 6));
    for (Index& value : values) value = number(input);
    const hsize_t length = values.size();
    const Handle space(H5Screate_simple(1, &length, nullptr));
    const hid_t type = input.PickValueInArray({H5T_STD_I32LE, H5T_STD_I64LE, H5T_STD_U64BE});
    const Handle dataset(H5Dcreate2(group.id(), name, type, space.id(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    if (length > 0) H5Dwrite(dataset.id(), H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
}

void write_file(FuzzedDataProvider& input) {
    const Handle access = unlocked_access();
    const Handle file(H5Fcreate(krylith::fuzz::scratch_file().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id()));
    const Handle group(H5Gcreate2(file.id(), "A", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    const int convention = input.ConsumeIntegralInRange(0, 2);
    const std::vector<Index> shape{number(input), number(input)};
    if (convention == 0) {
        write_attribute(group, "shape", shape, "A");
        if (input.ConsumeBool()) write_attribute(group, "h5sparse_format", input.ConsumeBool() ? "csr" : "csc", "A");
        for (const char* name : {"indptr", "indices", "data"}) add_list(group, name, input);
    } else if (convention == 1) {
        write_attribute(group, "MATLAB_sparse", std::span(shape).first(1), "A");
        for (const char* name : {"jc", "ir", "data"}) add_list(group, name, input);
    } else {
        const std::string format =
            input.PickValueInArray({"CSR", "CSC", "DCSR", "DCSC", "COO", "COOC", "DMAT", "DMATC", "CVEC", "DVEC"});
        const char* type = input.PickValueInArray({"int64", "iso[int64]", "complex[float64]", "iso[complex[float64]]"});
        const char* structure = input.PickValueInArray({"general", "hermitian_lower", "skew_symmetric_upper"});
        const std::string descriptor = fmt::format(
            R"({{"binsparse": {{"format": "{}", "shape": [{}{}], "data_types": {{"values": "{}"}}, "structure": "{}"}}}})",
            format, shape[0], format.ends_with("VEC") ? "" : fmt::format(", {}", shape[1]), type, structure);
        write_attribute(group, "binsparse", descriptor.c_str(), "A");
        for (const char* name : {"values", "indices_1", "indices_0", "pointers_to_1"}) add_list(group, name, input);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    write_file(input);
    krylith::fuzz::read_scratch_file();
    return 0;
}
