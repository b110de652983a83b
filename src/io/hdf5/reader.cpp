#include "io/hdf5/reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "core/errors.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/file.hpp"
#include "io/limits.hpp"
#include "io/transpose.hpp"
#include "io/triplets.hpp"
#include "partition/row_partition.hpp"

namespace krylith::io::hdf5 {
namespace {

/// Elements that are read and checked while they are in the cache.
constexpr Index piece = 1 << 15;

/// 0, or the number of the system's error; -1 if the file ends early.
int read_bytes(int descriptor, Index offset, Index bytes, void* destination) {
    auto* next = static_cast<char*>(destination);
    while (bytes > 0) {
        const ssize_t count = pread(descriptor, next, bytes, offset);
        if (count == 0) return -1;
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return errno;
        next += count;
        offset += count;
        bytes -= count;
    }
    return 0;
}

/// Reads one piece of an array of `Stored`. A narrower type is widened, so it goes through a buffer.
template <class Stored, class T>
int read_piece(const RawBytes& raw, Index first, Index count, T* values) {
    constexpr Index bytes = sizeof(Stored);
    if constexpr (std::is_same_v<Stored, T>) {
        return read_bytes(raw.descriptor, raw.offset + first * bytes, count * bytes, values);
    } else {
        std::array<Stored, piece> buffer;
        const int fault = read_piece<Stored>(raw, first, count, buffer.data());
        if (fault == 0) std::copy_n(buffer.begin(), count, values);
        return fault;
    }
}

/// Reads elements of a one-dimensional dataset. Gives the position of the first that is not `valid`, or else `count`.
template <class T, class Predicate>
Index read_checked(const Dataset& dataset, Index first, Index count, T* values, Predicate valid) {
    std::optional<RawBytes> raw = dataset.raw_bytes<T>();
    auto* read_raw = read_piece<T, T>;
    if constexpr (std::is_same_v<T, Index>) {
        if (!raw) {
            raw = dataset.raw_bytes<LocalIndex>();
            read_raw = read_piece<LocalIndex, T>;
        }
    }
    if (!raw) dataset.read(dataset.select({first}, {count}), values);

    Index first_invalid = count;
    int fault = 0;
#pragma omp parallel for schedule(static) reduction(min : first_invalid) if (count > 16 * piece)
    for (Index start = 0; start < count; start += piece) {
        const Index length = std::min(piece, count - start);
        if (const int status = raw ? read_raw(*raw, first + start, length, values + start) : 0; status != 0) {
#pragma omp atomic write
            fault = status;
            continue;
        }
        const T* found = std::find_if_not(values + start, values + start + length, valid);
        if (found != values + start + length) first_invalid = std::min<Index>(first_invalid, found - values);
    }
    if (fault != 0)
        refuse("cannot read {}: {}", dataset.name(), fault < 0 ? "the file is cut short" : std::strerror(fault));
    return first_invalid;
}

template <class T>
[[noreturn]] void refuse_value(const Dataset& dataset, const std::string& position, T value) {
    const std::string shown = dataset.number() == Number::complex
                                  ? fmt::format("{}{:+}i", real(value), imaginary(value))
                                  : fmt::format("{}", real(value));
    refuse("{}[{}] is {}, but every value must be finite", dataset.name(), position, shown);
}

template <class T>
void read_finite(const Dataset& dataset, Index first, Index count, T* values) {
    const Index bad = read_checked(dataset, first, count, values, [](T value) { return is_finite(value); });
    if (bad < count) refuse_value(dataset, std::to_string(first + bad), values[bad]);
}

Dataset open_member(const Handle& file, const StoredMatrix& matrix, const std::string& member) {
    const Location location = matrix.location.child(member);
    return {file, location.path, location.name()};
}

/// The offsets of rows `first` to `end`, both included.
HostArray<Index> read_offsets(const Dataset& indptr, const StoredMatrix& matrix, Index first, Index end) {
    HostArray<Index> offsets(end - first + 1);
    const Index bad = read_checked(indptr, first, std::ssize(offsets), offsets.data(),
                                   [&](Index offset) { return offset >= 0 && offset <= matrix.entries; });
    if (first == 0 && offsets[0] != 0)
        refuse("{}[0] is {}, but offsets and indices count from 0", indptr.name(), offsets[0]);
    if (bad < std::ssize(offsets)) {
        refuse("{}[{}] is {}, but the matrix has {} entries", indptr.name(), first + bad, offsets[bad], matrix.entries);
    }
    if (const auto fall = std::is_sorted_until(offsets.begin(), offsets.end()); fall != offsets.end()) {
        refuse("{}[{}] is {}, less than the {} before it; offsets must not fall", indptr.name(),
               first + (fall - offsets.begin()), *fall, *(fall - 1));
    }
    if (end == matrix.rows && offsets.back() != matrix.entries) {
        refuse("{} ends with {}, but data and indices have {} entries", indptr.name(), offsets.back(), matrix.entries);
    }
    return offsets;
}

/// Collective. Each rank has the offsets of an even share of the rows, and counts those that lie before each cut.
RowPartition balance(const Communicator& ranks, const StoredMatrix& matrix, Index first_row,
                     const HostArray<Index>& offsets) {
    std::vector<Index> starts(ranks.size() + 1);
    for (int rank = 0; rank <= ranks.size(); ++rank) {
        const Index target = cost_before(rank, ranks.size(), matrix.entries + matrix.rows);
        const auto before_cut = [&](const Index& offset) {
            return offset + first_row + (&offset - offsets.data()) < target;
        };
        starts[rank] = std::partition_point(offsets.begin(), offsets.end() - 1, before_cut) - offsets.begin();
    }
    ranks.sum_each(std::span(starts));
    return RowPartition(std::move(starts));
}

template <class T>
void read_entries(const Handle& file, const StoredMatrix& matrix, CsrBlock<T>& block) {
    const Index first = block.offsets.front();
    const Index count = block.offsets.back() - first;
    require_memory(static_cast<double>(count) * (sizeof(Index) + sizeof(T)), matrix);
    if (first != 0) {
        for (Index& offset : block.offsets) offset -= first;
    }
    block.columns.resize(count);
    block.values.resize(count);

    const Dataset indices = open_member(file, matrix, "indices");
    const Index bad =
        read_checked(indices, first, count, block.columns.data(),
                     [columns = matrix.columns](Index column) { return column >= 0 && column < columns; });
    if (bad < count) {
        refuse("{}[{}] is {}, but the matrix has {} columns, counted from 0", indices.name(), first + bad,
               block.columns[bad], matrix.columns);
    }
    read_finite(open_member(file, matrix, "data"), first, count, block.values.data());
}

}  // namespace

template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix) {
    const int rank = ranks.rank();
    const RowPartition even = RowPartition::even(matrix.rows, ranks.size());
    CsrBlock<T> block;
    block.global_rows = matrix.rows;
    block.global_columns = matrix.columns;
    Handle file;
    ranks.agree([&] {
        file = open_for_reading(matrix.location.file);
        block.offsets = read_offsets(open_member(file, matrix, "indptr"), matrix, even.first(rank), even.end(rank));
    });
    const RowPartition rows = balance(ranks, matrix, even.first(rank), block.offsets);
    block.first_row = rows.first(rank);
    ranks.agree([&] {
        if (rows.first(rank) != even.first(rank) || rows.end(rank) != even.end(rank)) {
            block.offsets = read_offsets(open_member(file, matrix, "indptr"), matrix, rows.first(rank), rows.end(rank));
        }
        read_entries(file, matrix, block);
    });
    return block;
}

template <class T>
void read_dense(const StoredMatrix& matrix, DenseBlock<T>& block) {
    if (block.values.empty()) return;
    const Handle file = open_for_reading(matrix.location.file);
    const Dataset dataset(file, matrix.location.path, matrix.location.name());
    if (dataset.shape().size() == 1) return read_finite(dataset, block.first_row, block.rows, block.values.data());

    constexpr Index panel_values = 1 << 22;
    const Index panel_rows = std::min(block.rows, ceil_divide(panel_values, block.columns));
    HostArray<T> panel(panel_rows * block.columns);
    for (Index top = 0; top < block.rows; top += panel_rows) {
        const Index first = block.first_row + top;
        const Index rows = std::min(panel_rows, block.rows - top);
        dataset.read(matrix.stored_as_row ? dataset.select({0, first}, {1, rows})
                                          : dataset.select({first, 0}, {rows, block.columns}),
                     panel.data());
        const auto end = panel.begin() + rows * block.columns;
        if (const auto bad = std::find_if_not(panel.begin(), end, [](T x) { return is_finite(x); }); bad != end) {
            const Index row = first + (bad - panel.begin()) / block.columns;
            const Index column = (bad - panel.begin()) % block.columns;
            refuse_value(dataset, matrix.stored_as_row ? fmt::format("0, {}", row) : fmt::format("{}, {}", row, column),
                         *bad);
        }
        transpose(panel.data(), block.columns, &block(top, 0), block.rows, rows, block.columns);
    }
}

#define INSTANTIATE(T) template CsrBlock<T> read_csr(const Communicator&, const StoredMatrix&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) template void read_dense(const StoredMatrix&, DenseBlock<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io::hdf5
