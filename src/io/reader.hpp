#pragma once

#include <functional>
#include <optional>

#include "core/errors.hpp"
#include "io/binary/numbers.hpp"
#include "io/limits.hpp"
#include "io/triplets.hpp"

/// What the reader of a streamed format gives for each object of a file.
namespace krylith::io {

/// A rank's share of a matrix's entries, in the scalar that the caller wants. So no parser is a template.
class Entries {
public:
    Entries(const StoredMatrix& matrix, bool complex) : matrix_(matrix), complex_(complex) {}

    template <class Work>
    void visit(const Work& work) {
        complex_ ? work(complex_entries_) : work(real_entries_);
    }
    template <class T>
    Triplets<T> take() {
        if constexpr (is_complex<T>) {
            return std::move(complex_entries_);
        } else {
            return std::move(real_entries_);
        }
    }

    /// Fails at once if so many do not fit in memory.
    void reserve(Index count) {
        require_memory(
            static_cast<double>(count) * (complex_ ? sizeof(Triplet<ComplexDouble>) : sizeof(Triplet<double>)),
            matrix_);
        visit([&](auto& entries) { entries.reserve(count); });
    }
    void add(Index row, Index column, ComplexDouble value) {
        complex_ ? complex_entries_.push_back({row, column, value}) : real_entries_.push_back({row, column, value.re});
    }
    /// Calls `move(row, column)` for each, once a rank knows where its share begins.
    template <class Move>
    void place(const Move& move) {
        visit([&](auto& entries) {
            for (auto& entry : entries) move(entry.row, entry.column);
        });
    }
    /// Collective.
    void add_mirror_images(const Communicator& ranks, Symmetry symmetry, const char* stated_in) {
        visit([&](auto& entries) {
            io::add_mirror_images(ranks, entries, symmetry, matrix_.location.name(), stated_in);
        });
    }

private:
    const StoredMatrix& matrix_;
    bool complex_;
    Triplets<double> real_entries_;
    Triplets<ComplexDouble> complex_entries_;
};

struct Reader {
    /// Collective. Adds this rank's share, from any rows.
    std::function<void(const Communicator&, Entries&)> read{};
    /// In its place, a dense array, of which each rank can read any rows. MATLAB keeps the imaginary parts apart.
    std::optional<BinaryArray> values{};
    std::optional<BinaryArray> imaginary_parts{};

    std::string fault{};    ///< why a member of an archive cannot be read; the others still can
    std::string remarks{};  ///< the comments of one of our own outputs

    /// A second reading of an ambiguous table, for a caller that knows which shape it needs.
    std::optional<StoredMatrix> other{};
    std::string doubt{};  ///< the refusal for any other caller; empty if the first reading is by far the likelier
};

/// The only object of a file has no path.
inline StoredMatrix streamed_object(const Source& source, const std::string& path, bool sparse, bool complex,
                                    Index rows, Index columns, Index entries, Reader reader) {
    StoredMatrix matrix{{source.file, path}, sparse, complex, false, rows, columns, entries, 2, Format::streamed};
    matrix.reader = std::make_shared<const Reader>(std::move(reader));
    return matrix;
}

inline StoredMatrix unreadable_object(const Source& source, const std::string& path, const std::string& fault) {
    return streamed_object(source, path, true, false, 0, 0, 0, {.fault = fault});
}

using Objects = std::vector<StoredMatrix>;

}  // namespace krylith::io
