#include "io/hdf5/row_blocks.hpp"

#include <algorithm>
#include <tuple>

#include "core/errors.hpp"
#include "io/file_pattern.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/reader.hpp"
#include "io/limits.hpp"

namespace krylith::io::row_blocks {
namespace {

/// What one file holds. Only integers, so that the ranks can merge their tables by a sum.
struct Part {
    Index file;
    Index first_row;
    Index rows;
    Index columns;
    Index matrix_columns;  ///< of the object that has the row offset
    Index entries;
    Index dimensions;
    Index sparse;
    Index complex;
    Index single_precision;

    [[nodiscard]] Index end_row() const { return first_row + rows; }
    [[nodiscard]] RowShare local_rows(RowShare global) const {
        return {std::clamp<Index>(global.first - first_row, 0, rows),
                std::clamp<Index>(global.end - first_row, 0, rows)};
    }
};

/// A vector has no row offset of its own, and takes that of its file's matrix.
std::string path_with_offset(const hdf5::Catalogue& catalogue, const Location& location) {
    if (catalogue.row_offset(location.path)) return location.path;
    if (catalogue.row_offset("/A")) return "/A";
    for (const Candidate& candidate : catalogue.candidates()) {
        if (catalogue.row_offset(candidate.path)) return candidate.path;
    }
    refuse("{}:{} needs an integer attribute 'row_offset': the number of its first row in the whole matrix",
           location.file, catalogue.has("/A") ? "/A" : location.path);
}

Part describe_part(const Location& location, Index file, Orientation layout, const std::string& remedy) {
    const hdf5::Catalogue catalogue(location.file, layout);
    StoredMatrix part = catalogue.describe(location.path, remedy);
    const std::string anchor = path_with_offset(catalogue, location);
    const StoredMatrix matrix =
        anchor == location.path ? part : hdf5::Catalogue(location.file, Orientation::rows).describe(anchor);
    const Index offset = *catalogue.row_offset(anchor);
    if (offset < 0 || offset > Index{1} << 58U) refuse("{} has the row_offset {}", matrix.location.name(), offset);
    if (part.sparse && part.format != Format::native) refuse("{} is a part, so it must be CSR", location.name());
    if (!part.sparse && part.rows == 1 && part.columns == matrix.rows) std::swap(part.rows, part.columns);
    if (part.rows != matrix.rows) {
        refuse("{} has {} rows, but {} has {}", location.name(), part.rows, matrix.location.name(), matrix.rows);
    }
    return {file,         offset,          part.rows,   part.columns, matrix.columns,
            part.entries, part.dimensions, part.sparse, part.complex, part.single_precision};
}

/// The files of a pattern, and those of them that have rows, in the order of their rows.
class Parts {
public:
    Parts(const Communicator& ranks, const Location& location, Orientation layout, const std::string& remedy = "")
        : location_(location) {
        ranks.agree([&] { files_ = files_named(location.file); });
        const Index count = std::ssize(files_);
        if (ranks.min(count) != ranks.max(count)) refuse("the ranks see different files that match {}", location.file);
        parts_.resize(count);
        ranks.agree([&] {
            const RowShare mine = even_share(ranks, count);
            for (Index k = mine.first; k < mine.end; ++k) {
                parts_[k] = describe_part({files_[k], location.path}, k, layout, remedy);
            }
        });
        ranks.sum_each(std::span(reinterpret_cast<Index*>(parts_.data()), count * sizeof(Part) / sizeof(Index)));
        std::erase_if(parts_, [](const Part& part) { return part.rows == 0; });
        if (parts_.empty()) refuse("{} has no rows in any of its {} files", location.name(), count);
        std::sort(parts_.begin(), parts_.end(), [](const Part& a, const Part& b) {
            return std::tie(a.first_row, a.file) < std::tie(b.first_row, b.file);
        });
        // Offsets from 1 are Fortran's only if no row is missing from a square matrix.
        if (parts_.front().first_row == 1 && parts_.back().end_row() == parts_.front().matrix_columns + 1) {
            for (Part& part : parts_) --part.first_row;
        }
        require_tiling();
    }

    [[nodiscard]] const std::vector<Part>& all() const { return parts_; }

    [[nodiscard]] StoredMatrix whole() const {
        StoredMatrix matrix = stored(parts_.front());
        matrix.location = location_;
        matrix.format = Format::row_blocks;
        matrix.rows = parts_.back().end_row();
        matrix.entries = 0;
        for (const Part& part : parts_) {
            matrix.entries += part.entries;
            matrix.complex = matrix.complex || part.complex != 0;
            matrix.single_precision = matrix.single_precision && part.single_precision != 0;
        }
        return matrix;
    }

    [[nodiscard]] StoredMatrix stored(const Part& part) const {
        return {{files_[part.file], location_.path},
                part.sparse != 0,
                part.complex != 0,
                part.single_precision != 0,
                part.rows,
                part.columns,
                part.entries,
                static_cast<int>(part.dimensions)};
    }

    /// The row before which the entries and rows add up to `cost`, if the rows of a part are alike.
    [[nodiscard]] Index row_at(Index cost) const {
        for (const Part& part : parts_) {
            const Index own = part.entries + part.rows;
            if (cost < own) {
                const double share = static_cast<double>(cost) / static_cast<double>(own);
                return part.first_row + static_cast<Index>(share * static_cast<double>(part.rows));
            }
            cost -= own;
        }
        return parts_.back().end_row();
    }

private:
    void require_tiling() const {
        const Part* before = nullptr;
        for (const Part& part : parts_) {
            const std::string& file = files_[part.file];
            const Index expected = before != nullptr ? before->end_row() : 0;
            if (part.first_row > expected) {
                refuse("{} has a gap: no file holds rows {} to {}, before {}", location_.file, expected,
                       part.first_row - 1, file);
            }
            if (part.first_row < expected) {
                refuse("{} and {} overlap: both hold row {}", files_[before->file], file, part.first_row);
            }
            if (before != nullptr && (part.columns != before->columns || part.sparse != before->sparse)) {
                refuse("{}:{} is {} with {} columns, but in {} it is {} with {}", file, location_.path,
                       part.sparse != 0 ? "sparse" : "dense", part.columns, files_[before->file],
                       before->sparse != 0 ? "sparse" : "dense", before->columns);
            }
            before = &part;
        }
        if (const Part& last = parts_.back(); last.end_row() < last.matrix_columns) {
            refuse("{} has a gap: no file holds rows {} to {}, after {}", location_.file, last.end_row(),
                   last.matrix_columns - 1, files_[last.file]);
        }
    }

    Location location_;
    std::vector<std::string> files_;
    std::vector<Part> parts_;
};

template <class T>
void append(CsrBlock<T>& block, const CsrBlock<T>& rows) {
    const Index before = block.entries();
    for (Index row = 1; row <= rows.rows(); ++row) block.offsets.push_back(before + rows.offsets[row]);
    block.columns.insert(block.columns.end(), rows.columns.begin(), rows.columns.end());
    block.values.insert(block.values.end(), rows.values.begin(), rows.values.end());
}

}  // namespace

StoredMatrix describe(const Communicator& ranks, const Location& location, Orientation layout,
                      const std::string& remedy) {
    return Parts(ranks, location, layout, remedy).whole();
}

template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix) {
    const Parts parts(ranks, matrix.location, Orientation::rows);
    const auto cut = [&](int rank) {
        return parts.row_at(cost_before(rank, ranks.size(), matrix.entries + matrix.rows));
    };
    const RowShare mine{cut(ranks.rank()), cut(ranks.rank() + 1)};
    CsrBlock<T> block;
    block.global_rows = matrix.rows;
    block.global_columns = matrix.columns;
    block.first_row = mine.first;
    ranks.agree([&] {
        const Index expected = (matrix.entries + matrix.rows) / ranks.size();
        require_memory(static_cast<double>(expected) * (sizeof(Index) + sizeof(T)), matrix);
        block.columns.reserve(expected + expected / 4);
        block.values.reserve(expected + expected / 4);
        for (const Part& part : parts.all()) {
            const RowShare rows = part.local_rows(mine);
            if (rows.first < rows.end) append(block, hdf5::read_csr_rows<T>(parts.stored(part), rows));
        }
    });
    return block;
}

template <class T>
void read_dense(const Communicator& ranks, const StoredMatrix& matrix, DenseBlock<T>& block) {
    const Parts parts(ranks, matrix.location, Orientation::rows);
    ranks.agree([&] {
        for (const Part& part : parts.all()) {
            const RowShare rows = part.local_rows({block.first_row, block.first_row + block.rows});
            if (rows.first == rows.end) continue;
            DenseBlock<T> piece{part.rows, rows.first, rows.end - rows.first, block.columns, {}};
            piece.values.resize(piece.rows * piece.columns);
            hdf5::read_dense(parts.stored(part), piece);
            for (Index column = 0; column < block.columns; ++column) {
                std::copy_n(&piece(0, column), piece.rows,
                            &block(part.first_row + rows.first - block.first_row, column));
            }
        }
    });
}

#define INSTANTIATE(T) template CsrBlock<T> read_csr(const Communicator&, const StoredMatrix&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) template void read_dense(const Communicator&, const StoredMatrix&, DenseBlock<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io::row_blocks
