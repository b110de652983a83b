#include "io/input.hpp"

#include <algorithm>
#include <filesystem>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/hdf5/catalogue.hpp"
#include "io/hdf5/reader.hpp"
#include "io/limits.hpp"
#include "io/matrix_market/header.hpp"
#include "io/matrix_market/reader.hpp"
#include "io/triplets.hpp"
#include "partition/row_partition.hpp"

namespace krylith::io {
namespace {

Format recognise(const std::string& file) {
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
    if (Descriptor::for_reading(file).size() == 0) refuse("{} is empty", file);
    return hdf5::has_signature(file) ? Format::native : Format::matrix_market;
}

StoredMatrix describe_text(const Location& location, const std::string& remedy) {
    StoredMatrix matrix = matrix_market::read_header(location.file).matrix;
    if (!location.path.empty()) {
        refuse("{} has no {}: a Matrix Market file holds one matrix; {}", location.file, location.path, remedy);
    }
    return matrix;
}

/// Takes a single row as a vector, and checks the length.
StoredMatrix as_vectors(StoredMatrix vectors, Index expected_rows) {
    if (vectors.rows == 1 && vectors.columns > 1 && expected_rows != 1) {
        std::swap(vectors.rows, vectors.columns);
        vectors.stored_as_row = true;
        vectors.dimensions = 1;
    }
    if (vectors.format == Format::matrix_market && vectors.columns == 1) vectors.dimensions = 1;
    const std::string name = vectors.location.name();
    if (vectors.rows != expected_rows) {
        refuse("{} has {} rows, but the matrix has {}{}", name, vectors.rows, expected_rows,
               vectors.columns == expected_rows ? "; store one vector in each column, not in each row" : "");
    }
    if (vectors.columns == 0) refuse("{} has no columns, so it holds no vector", name);
    return vectors;
}

bool is_plain_dataset(const StoredMatrix& matrix) { return matrix.format == Format::native && !matrix.sparse; }

template <class T>
void require_scalar_type(const StoredMatrix& matrix) {
    if (matrix.complex && !is_complex<T>) refuse("{} is complex, but real numbers are needed", matrix.location.name());
}

/// This rank's share of the entries, in no particular rows.
template <class T>
Triplets<T> read_triplets(const Communicator& ranks, const StoredMatrix& matrix) {
    Triplets<T> entries;
    if (matrix.format == Format::matrix_market) {
        entries = matrix_market::read_triplets<T>(ranks, matrix.location.file);
    } else {
        StoredMatrix as_stored = matrix;
        if (matrix.stored_as_row) std::swap(as_stored.rows, as_stored.columns);
        const CsrBlock<T> block = hdf5::read_csr<T>(ranks, as_stored);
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

std::vector<StoredMatrix> list_contents(const Communicator& ranks, const std::string& file) {
    std::vector<StoredMatrix> contents;
    ranks.agree([&] {
        contents = recognise(file) == Format::native ? hdf5::Catalogue(file).readable()
                                                     : std::vector{matrix_market::read_header(file).matrix};
    });
    return contents;
}

bool contains(const Communicator& ranks, const Location& location) {
    bool found = false;
    ranks.agree([&] {
        found = recognise(location.file) == Format::native && hdf5::Catalogue(location.file).has(location.path);
    });
    return found;
}

StoredMatrix find_matrix(const Communicator& ranks, const Location& location) {
    StoredMatrix matrix;
    ranks.agree([&] {
        if (recognise(location.file) == Format::matrix_market) {
            matrix = describe_text(location, "name the file alone");
        } else {
            const hdf5::Catalogue catalogue(location.file);
            matrix = catalogue.describe(location.path.empty() ? catalogue.default_matrix() : location.path);
        }
    });
    return matrix;
}

StoredMatrix find_vectors(const Communicator& ranks, const Location& location, const std::string& default_path,
                          Index expected_rows) {
    const std::string remedy = default_path == "/b"
                                   ? "name the right-hand side with --rhs FILE or --rhs FILE:/PATH, or use --rhs ones"
                                   : "name the vector as FILE or FILE:/PATH";
    StoredMatrix vectors;
    ranks.agree([&] {
        if (recognise(location.file) == Format::matrix_market) {
            vectors = describe_text(location, remedy);
        } else {
            vectors =
                hdf5::Catalogue(location.file).describe(location.path.empty() ? default_path : location.path, remedy);
        }
        vectors = as_vectors(vectors, expected_rows);
    });
    return vectors;
}

template <class T>
CsrBlock<T> read_sparse(const Communicator& ranks, const StoredMatrix& matrix) {
    require_scalar_type<T>(matrix);
    require_room_for_rows(ranks, matrix);
    if (is_plain_dataset(matrix)) {
        const RowPartition even = RowPartition::even(matrix.rows, ranks.size());
        const DenseBlock<T> dense = read_rows<T>(ranks, matrix, even.first(ranks.rank()), even.count(ranks.rank()));
        CsrBlock<T> block;
        ranks.agree([&] { block = nonzeros_of(dense); });
        return block;
    }
    if (matrix.format == Format::native && !matrix.stored_as_row) return hdf5::read_csr<T>(ranks, matrix);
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
        if (is_plain_dataset(matrix)) hdf5::read_dense(matrix, block);
    });
    if (is_plain_dataset(matrix)) return block;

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
