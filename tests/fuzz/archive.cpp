#include <archive.h>
#include <archive_entry.h>

#include "harness.hpp"

using namespace krylith::fuzz;

/// libarchive packs the members soundly, so that the fuzzer reaches SciPy's arrays and SuiteSparse's names. One byte
/// may then be changed.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    FuzzedDataProvider input(data, size);
    std::string bytes(1U << 20U, '\0');
    std::size_t used = 0;
    archive* writer = archive_write_new();
    input.ConsumeBool() ? archive_write_set_format_zip(writer) : archive_write_set_format_ustar(writer);
    archive_write_set_bytes_per_block(writer, 0);
    archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
    const auto add = [&](const char* name, const std::string& content) {
        archive_entry* entry = archive_entry_new();
        archive_entry_set_pathname(entry, name);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, static_cast<la_int64_t>(content.size()));
        archive_write_header(writer, entry);
        archive_write_data(writer, content.data(), content.size());
        archive_entry_free(entry);
    };
    const std::size_t changed = input.ConsumeIntegral<std::uint16_t>();
    if (input.ConsumeBool()) {
        const std::string header = "{'descr': '|S3', 'fortran_order': False, 'shape': ()}";
        add("format.npy", std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
                              input.PickValueInArray({"csr", "csc", "coo", "bsr", "dia"}));
        for (const char* name : {"shape.npy", "data.npy"}) add(name, numpy_file_from(input));
        const std::string outer = numpy_file_from(input);
        const std::string inner = numpy_file_from(input);
        for (const char* name : {"indptr.npy", "row.npy", "offsets.npy"}) add(name, outer);
        for (const char* name : {"indices.npy", input.ConsumeBool() ? "col.npy" : "coords.npy"}) add(name, inner);
    }
    for (int left = 8; left > 0 && input.remaining_bytes() > 0; --left) {
        const char* name =
            input.PickValueInArray({"k/k.mtx", "k/k_b.mtx", "k/k.txt", "b.csv", "A.00000", "A.00001", "A"});
        const std::string head =
            input.PickValueInArray({"", "%%MatrixMarket matrix array real general\n1 1\n", "0 0 0 0\n0 0 "});
        add(name, head + input.ConsumeRandomLengthString(64));
    }
    archive_write_free(writer);
    bytes.resize(used);
    if (changed < used) bytes[changed] = static_cast<char>(~bytes[changed]);
    return read_as_file(bytes);
}
