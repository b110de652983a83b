#include "io/input.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/file_pattern.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/reader.hpp"
#include "io/hdf5/row_blocks.hpp"
#include "io/limits.hpp"
#include "io/matlab.hpp"
#include "io/petsc.hpp"
#include "io/streamed.hpp"
#include "io/text/hypre.hpp"
#include "io/triplets.hpp"
#include "partition/row_partition.hpp"

namespace krylith::io {
namespace {

/// Every HDF5 file counts as native here.
Format recognise(const std::string& file) {
    if (!hypre::parts_named(file).empty()) return Format::streamed;
    if (is_pattern(file)) {
        if (files_named(file).empty()) refuse("no file matches {}", file);
        return Format::row_blocks;
    }
    std::error_code unknown;
    const auto status = std::filesystem::status(file, unknown);
    if (std::filesystem::is_directory(status)) refuse("{} is a folder, not a file", file);
    if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
        refuse("{} is a pipe or a device; each rank reads its own part, so the input must be a file", file);
    }
    const std::size_t colon = file.rfind(':');
    if (!std::filesystem::exists(status) && colon != std::string::npos &&
        std::filesystem::exists(file.substr(0, colon), unknown)) {
        refuse("there is no file {}; did you mean {}:/{}?", file, file.substr(0, colon), file.substr(colon + 1));
    }
    const Descriptor opened = Descriptor::for_reading(file);
    std::string start(std::min<Index>(opened.size(), 128), '\0');
    if (start.empty()) refuse("{} is empty", file);
    require_read(read_bytes(opened.number(), 0, std::ssize(start), start.data()), file);
    if (petsc::has_signature(start)) return Format::petsc;
    if (matlab::has_signature(start)) return Format::matlab;
    return hdf5::has_signature(file) ? Format::native : Format::streamed;
}

/// Of the two readings of an ambiguous table, the one that alone has the shape that is needed.
StoredMatrix settled(const StoredMatrix& matrix, const std::function<bool(const StoredMatrix&)>& fits) {
    if (!matrix.reader || !matrix.reader->other) return matrix;
    const StoredMatrix& other = *matrix.reader->other;
    if (fits(matrix) != fits(other)) return fits(matrix) ? matrix : other;
    if (!matrix.reader->doubt.empty()) refuse("{}", matrix.reader->doubt);
    return matrix;
}

/// Where any shape would do, only a table that is square as it stands speaks for itself.
StoredMatrix settled(const StoredMatrix& matrix, bool must_be_square = false) {
    return settled(matrix, [&](const StoredMatrix& reading) {
        return reading.rows == reading.columns && (must_be_square || &reading == &matrix);
    });
}

/// What a file of any format holds. All is collective.
class Contents {
public:
    Contents(const Communicator& ranks, const std::string& file, Hints hints)
        : ranks_(ranks), file_(file), layout_(hints.layout) {
        ranks.agree([&] {
            format_ = recognise(file);
            if (format_ == Format::native || format_ == Format::row_blocks) {
                catalogue_.emplace(files_named(file).at(0), layout_);
            } else if (format_ == Format::matlab) {
                listed_ = matlab::contents(file);
            }
        });
        if (format_ == Format::petsc) listed_ = petsc::contents(ranks, file, hints.petsc_scalar);
        if (format_ == Format::streamed) listed_ = streamed::contents(ranks, file, hints);
    }

    [[nodiscard]] bool has(const std::string& path) const {
        return catalogue_ ? ranks_.all(catalogue_->has(path)) : find(path) != listed_.end();
    }

    [[nodiscard]] std::string default_matrix() const {
        if (is_unnamed()) return "";
        return has("/A") ? "/A" : only_matrix(file_, candidates());
    }

    [[nodiscard]] std::string default_vector(const std::string& usual) const {
        if (is_unnamed()) return "";
        if (format_ == Format::streamed && listed_.size() == 1) {
            const StoredMatrix& only = listed_[0];
            if (only.location.path != "/A" || only.rows != only.columns) return only.location.path;
        }
        return has(usual) ? usual : lone_vector(candidates(), usual);
    }

    /// `remedy` ends the message about a missing object.
    [[nodiscard]] StoredMatrix describe(const std::string& path, const std::string& remedy = "") const {
        if (format_ == Format::row_blocks) {
            if (layout_ == Orientation::columns) refuse("{} names blocks of rows, but --layout says csc", file_);
            return row_blocks::describe(ranks_, {file_, path}, layout_, remedy);
        }
        if (catalogue_) {
            StoredMatrix matrix;
            ranks_.agree([&] { matrix = catalogue_->describe(path, remedy); });
            return matrix;
        }
        if (has(path)) return unless_faulty(*find(path));
        if (!is_unnamed()) refuse_missing(file_, path, candidates(), remedy);
        refuse("{} has no {}: it holds one matrix; {}", file_, path, remedy.empty() ? "name the file alone" : remedy);
    }

    [[nodiscard]] std::vector<StoredMatrix> readable() const {
        std::vector<StoredMatrix> objects;
        for (const StoredMatrix& object : listed_) objects.push_back(settled(unless_faulty(object)));
        if (catalogue_) ranks_.agree([&] { objects = catalogue_->readable(); });
        if (format_ != Format::row_blocks) return objects;
        objects = {describe(default_matrix())};
        if (objects[0].location.path != "/b" && has("/b")) objects.push_back(describe("/b"));
        return objects;
    }

private:
    [[nodiscard]] bool is_unnamed() const { return listed_.size() == 1 && listed_[0].location.path.empty(); }

    static StoredMatrix unless_faulty(const StoredMatrix& object) {
        if (object.reader && !object.reader->fault.empty()) refuse("{}", object.reader->fault);
        return object;
    }

    [[nodiscard]] std::vector<StoredMatrix>::const_iterator find(const std::string& path) const {
        return std::find_if(listed_.begin(), listed_.end(),
                            [&](const auto& object) { return object.location.path == path; });
    }

    [[nodiscard]] std::vector<Candidate> candidates() const {
        std::vector<Candidate> found;
        if (catalogue_) ranks_.agree([&] { found = catalogue_->candidates(); });
        for (const StoredMatrix& object : listed_) {
            const bool wide = std::min(object.rows, object.columns) > 1 && object.location.path != "/b";
            found.push_back({object.location.path, object.sparse || wide});
        }
        return found;
    }

    const Communicator& ranks_;
    std::string file_;
    Orientation layout_;
    Format format_ = Format::native;
    std::optional<hdf5::Catalogue> catalogue_;  ///< of an HDF5 file, or of the first of several
    std::vector<StoredMatrix> listed_;          ///< of any other
};

/// Takes a single row as a vector, and checks the length.
StoredMatrix as_vectors(const StoredMatrix& stored, Index expected_rows) {
    StoredMatrix vectors = settled(stored, [&](const StoredMatrix& reading) {
        return (reading.rows == 1 && expected_rows != 1 ? reading.columns : reading.rows) == expected_rows;
    });
    if (vectors.rows == 1 && vectors.columns > 1 && expected_rows != 1) {
        std::swap(vectors.rows, vectors.columns);
        vectors.stored_as_row = true;
        vectors.dimensions = 1;
    }
    if (vectors.reader && !vectors.reader->values && vectors.columns == 1) vectors.dimensions = 1;
    const std::string name = vectors.location.name();
    if (vectors.rows != expected_rows) {
        if (vectors.reader && !vectors.reader->doubt.empty() && vectors.rows == expected_rows + 1)
            refuse("{} has {} rows, but the matrix has {}. {}", name, vectors.rows, expected_rows,
                   vectors.reader->doubt);
        refuse("{} has {} rows, but the matrix has {}{}", name, vectors.rows, expected_rows,
               vectors.columns == expected_rows ? "; store one vector in each column, not in each row" : "");
    }
    if (vectors.columns == 0) refuse("{} has no columns, so it holds no vector", name);
    return vectors;
}

/// Whether each rank can read any rows by itself. Of all else it reads a share, and sends each entry to its owner.
bool has_rows_in_place(const StoredMatrix& matrix) {
    if (matrix.format == Format::streamed) return matrix.reader->values.has_value();
    if (matrix.format == Format::matlab) return false;
    return !matrix.sparse || matrix.format != Format::other_hdf5;
}

/// Of a sparse matrix that has its rows in place.
template <class T>
CsrBlock<T> read_csr(const Communicator& ranks, const StoredMatrix& matrix) {
    if (matrix.format == Format::petsc) return petsc::read_csr<T>(ranks, matrix);
    if (matrix.format == Format::row_blocks) return row_blocks::read_csr<T>(ranks, matrix);
    return hdf5::read_csr<T>(ranks, matrix);
}

/// Of a dense matrix that has its rows in place.
template <class T>
void read_dense(const Communicator& ranks, const StoredMatrix& matrix, DenseBlock<T>& block) {
    if (matrix.format == Format::petsc) return petsc::read_dense(ranks, matrix, block);
    if (matrix.format == Format::row_blocks) return row_blocks::read_dense(ranks, matrix, block);
    ranks.agree([&] { matrix.reader ? read_binary_rows(ranks, matrix, block) : hdf5::read_dense(matrix, block); });
}

template <class T>
void require_scalar_type(const StoredMatrix& matrix) {
    if (matrix.complex && !is_complex<T>) refuse("{} is complex, but real numbers are needed", matrix.location.name());
}

/// This rank's share of the entries, in no particular rows.
template <class T>
Triplets<T> read_triplets(const Communicator& ranks, const StoredMatrix& matrix) {
    Triplets<T> entries;
    if (matrix.format == Format::streamed) {
        Entries share(matrix, is_complex<T>);
        matrix.reader->read(ranks, share);
        entries = share.take<T>();
    } else if (matrix.format == Format::matlab) {
        ranks.agree([&] {
            if (ranks.rank() == 0) entries = matlab::read_triplets<T>(matrix);
        });
    } else if (matrix.format == Format::other_hdf5) {
        entries = hdf5::read_triplets<T>(ranks, matrix);
    } else {
        const CsrBlock<T> block = read_csr<T>(ranks, matrix);
        ranks.agree([&] { entries = to_triplets(block); });
    }
    if (matrix.stored_as_row) {
        for (Triplet<T>& entry : entries) std::swap(entry.row, entry.column);
    }
    return entries;
}

template <class T>
CsrBlock<T> nonzeros_of(const DenseBlock<T>& dense) {
    CsrBlock<T> block;
    block.global_rows = dense.global_rows;
    block.global_columns = dense.columns;
    block.first_row = dense.first_row;
    const auto nonzeros = std::count_if(dense.values.begin(), dense.values.end(), [](T x) { return x != T(0); });
    block.columns.reserve(nonzeros);
    block.values.reserve(nonzeros);
    for (Index row = 0; row < dense.rows; ++row) {
        for (Index column = 0; column < dense.columns; ++column) {
            if (dense(row, column) == T(0)) continue;
            block.columns.push_back(column);
            block.values.push_back(dense(row, column));
        }
        block.offsets.push_back(static_cast<Index>(block.columns.size()));
    }
    return block;
}

}  // namespace

std::vector<StoredMatrix> list_contents(const Communicator& ranks, const std::string& file, Hints hints) {
    return Contents(ranks, file, hints).readable();
}

bool contains(const Communicator& ranks, const Location& location, Hints hints) {
    return Contents(ranks, location.file, hints).has(location.path);
}

StoredMatrix find_matrix(const Communicator& ranks, const Location& location, Hints hints, bool must_be_square) {
    const Contents contents(ranks, location.file, hints);
    StoredMatrix matrix =
        settled(contents.describe(location.path.empty() ? contents.default_matrix() : location.path), must_be_square);
    const bool in_hdf5 = matrix.format == Format::native || matrix.format == Format::other_hdf5;
    if (in_hdf5 && !matrix.sparse && matrix.dimensions == 2 && hints.layout != Orientation::unknown &&
        hints.layout != matrix.orientation) {
        const bool rows = matrix.orientation == Orientation::rows;
        refuse("{} is stored by {}, as the program that wrote it shows, but --layout says {}", matrix.location.name(),
               rows ? "rows" : "columns", rows ? "csc" : "csr");
    }
    return matrix;
}

StoredMatrix find_vectors(const Communicator& ranks, const Location& location, const std::string& default_path,
                          Index expected_rows, Hints hints) {
    const std::string remedy = default_path == "/b"
                                   ? "name the right-hand side with --rhs FILE or --rhs FILE:/PATH, or use --rhs ones"
                                   : "name the vector as FILE or FILE:/PATH";
    const Contents contents(ranks, location.file, {Orientation::unknown, hints.petsc_scalar});
    const std::string path = location.path.empty() ? contents.default_vector(default_path) : location.path;
    StoredMatrix vectors = contents.describe(path, remedy);
    // The layout may be meant for the matrix alone, so it counts only where the shape allows it.
    if (hints.layout == Orientation::columns && vectors.format == Format::native && !vectors.sparse &&
        vectors.columns == expected_rows) {
        vectors = Contents(ranks, location.file, hints).describe(path);
    }
    return as_vectors(vectors, expected_rows);
}

template <class T>
CsrBlock<T> read_sparse(const Communicator& ranks, const StoredMatrix& matrix) {
    require_scalar_type<T>(matrix);
    require_room_for_rows(ranks, matrix);
    if (has_rows_in_place(matrix) && !matrix.sparse) {
        const RowPartition even = RowPartition::even(matrix.rows, ranks.size());
        const DenseBlock<T> dense = read_rows<T>(ranks, matrix, even.first(ranks.rank()), even.count(ranks.rank()));
        CsrBlock<T> block;
        ranks.agree([&] { block = nonzeros_of(dense); });
        return block;
    }
    if (has_rows_in_place(matrix) && !matrix.stored_as_row) return read_csr<T>(ranks, matrix);
    Triplets<T> entries = read_triplets<T>(ranks, matrix);
    if (!matrix.sparse) std::erase_if(entries, [](const Triplet<T>& entry) { return entry.value == T(0); });
    return assemble_sparse(ranks, std::move(entries), matrix.rows, matrix.columns);
}

template <class T>
DenseBlock<T> read_rows(const Communicator& ranks, const StoredMatrix& matrix, Index first_row, Index rows) {
    require_scalar_type<T>(matrix);
    DenseBlock<T> block{matrix.rows, first_row, rows, matrix.columns, {}};
    ranks.agree([&] {
        require_memory(static_cast<double>(rows) * static_cast<double>(matrix.columns) * sizeof(T), matrix);
        block.values.resize(rows * matrix.columns);
    });
    if (has_rows_in_place(matrix) && !matrix.sparse) {
        read_dense(ranks, matrix, block);
        return block;
    }

    const auto entries = deliver(ranks, read_triplets<Wide<T>>(ranks, matrix), {first_row, first_row + rows});
    ranks.agree([&] {
        std::fill(block.values.begin(), block.values.end(), T(0));
        for (const auto& [row, column, value] : entries) {
            T& sum = block(row - first_row, column);
            sum += static_cast<T>(value);
            if (!is_finite(sum)) {
                refuse("{}: the entry in row {}, column {} (from 0) is too large to stay finite",
                       matrix.location.name(), row, column);
            }
        }
    });
    return block;
}

#define INSTANTIATE(T) template CsrBlock<T> read_sparse(const Communicator&, const StoredMatrix&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T) template DenseBlock<T> read_rows(const Communicator&, const StoredMatrix&, Index, Index);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
