#include "harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/errors.hpp"
#include "io/hdf5/handle.hpp"
#include "io/input.hpp"

/// Open MPI keeps memory until exit.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }

namespace krylith::fuzz {
namespace {

struct Process {
    Process() {
        io::hdf5::start_as_sole_user();
        MPI_Init(nullptr, nullptr);
    }
    ~Process() {
        unlink(file.c_str());
        MPI_Finalize();
    }

    std::string file = std::filesystem::temp_directory_path() / fmt::format("krylith-fuzz-{}", getpid());
};

void read_and_check(const Communicator& ranks, const io::StoredMatrix& matrix) {
    // A valid sparse matrix may have far more rows than its file has bytes.
    constexpr Index most = 1 << 16;
    if (matrix.rows > most) return;
    const auto block = io::read_sparse<ComplexDouble>(ranks, matrix);
    const auto in_range = [&](Index column) { return column >= 0 && column < matrix.columns; };
    const bool valid = block.rows() == matrix.rows && block.offsets.front() == 0 &&
                       std::is_sorted(block.offsets.begin(), block.offsets.end()) &&
                       std::ssize(block.columns) == block.entries() && std::ssize(block.values) == block.entries() &&
                       std::all_of(block.columns.begin(), block.columns.end(), in_range) &&
                       std::all_of(block.values.begin(), block.values.end(), is_finite<ComplexDouble>);
    if (!valid) std::abort();
    if (matrix.columns <= most / (matrix.rows + 1)) {
        io::read_rows<ComplexFloat>(ranks, matrix, matrix.rows / 3, matrix.rows / 2);
    }
}

}  // namespace

const std::string& scratch_file() {
    static const Process process;
    return process.file;
}

std::string text_from(FuzzedDataProvider& input, const std::vector<std::string_view>& words) {
    std::string text;
    while (input.remaining_bytes() > 0) {
        const std::size_t code = input.ConsumeIntegral<std::uint8_t>();
        text += code < 96    ? fmt::format(" {}", code % 6)
                : code < 128 ? "\n"
                : code < 248 ? std::string(words[code % words.size()])
                             : input.ConsumeBytesAsString(code - 247);
    }
    return text;
}

std::string numpy_file_from(FuzzedDataProvider& input) {
    std::string shape;
    std::size_t count = 1;
    for (int dimensions = input.ConsumeIntegralInRange(0, 3); dimensions > 0; --dimensions) {
        const std::size_t length = input.ConsumeIntegralInRange(0, 4);
        shape += fmt::format("{},", length);
        count *= length;
    }
    const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({})}}",
                                           input.PickValueInArray({"<i8", ">f8", "<c8", "<u8"}),
                                           input.ConsumeBool() ? "True" : "False", shape);
    return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
           numbers_from<Index>(input, count);
}

int read_as_file(const std::string& bytes) {
    std::ofstream(scratch_file(), std::ios::binary) << bytes;
    read_scratch_file();
    return 0;
}

void read_scratch_file() {
    const std::string& file = scratch_file();
    static const Communicator ranks(MPI_COMM_WORLD);
    try {
        for (const io::StoredMatrix& matrix : io::list_contents(ranks, file)) read_and_check(ranks, matrix);
    } catch (const InputError&) {  // the right answer to most inputs
    }
}

}  // namespace krylith::fuzz
