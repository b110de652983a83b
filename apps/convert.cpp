#include <fmt/core.h>

#include <algorithm>

#include "commands.hpp"
#include "core/errors.hpp"
#include "inputs.hpp"
#include "io/array_file.hpp"
#include "io/input.hpp"
#include "io/output.hpp"
#include "io/stored_outcome.hpp"
#include "io/triplets.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

io::Results results() { return {"convert", {"A"}, {"b"}}; }

template <class T>
CsrBlock<T> read_canonical(const Communicator& ranks, const io::StoredMatrix& source) {
    CsrBlock<T> block = io::read_sparse<T>(ranks, source);
    ranks.agree([&] {
        io::make_canonical(block);
        if (!std::all_of(block.values.begin(), block.values.end(), [](T value) { return is_finite(value); })) {
            refuse("{} has repeated entries whose sum is not finite", source.location.name());
        }
    });
    return block;
}

template <class T>
DenseBlock<T> read_dense(const Communicator& ranks, const io::StoredMatrix& source) {
    const io::RowShare rows = io::even_share(ranks, source.rows);
    return io::read_rows<T>(ranks, source, rows.first, rows.end - rows.first);
}

/// Gives `write` the rows in their own scalar.
void copy_dense(const Communicator& ranks, const io::StoredMatrix& source, const auto& write) {
    const auto copy = [&]<class T>(T /*type*/) { write(read_dense<T>(ranks, source)); };
    if (source.complex) {
        source.single_precision ? copy(ComplexFloat{}) : copy(ComplexDouble{});
    } else {
        source.single_precision ? copy(float{}) : copy(double{});
    }
}

/// An x that did not converge must say so in its copies too.
std::optional<io::Outcome> outcome_of(const Communicator& ranks, const io::StoredMatrix& source) {
    std::optional<io::Outcome> outcome;
    ranks.agree([&] { outcome = io::stored_outcome(source); });
    return outcome;
}

/// Both writers return the number of entries of a sparse matrix.
template <class T>
Index write_native(const Communicator& ranks, const io::StoredMatrix& matrix, const std::optional<io::StoredMatrix>& b,
                   const std::string& path) {
    io::OutputFile output(ranks, path, {matrix.location.file}, results());
    Index entries = 0;
    if (matrix.sparse) {
        const CsrBlock<T> block = read_canonical<T>(ranks, matrix);
        output.write_sparse("/A", block);
        entries = block.entries();
    } else {
        copy_dense(ranks, matrix, [&](const auto& rows) { output.write_rows("/A", rows, matrix.dimensions); });
        if (const auto outcome = outcome_of(ranks, matrix)) output.write_outcome("/A", *outcome);
    }
    if (b) copy_dense(ranks, *b, [&](const auto& rows) { output.write_rows("/b", rows, b->dimensions); });
    output.commit();
    return ranks.sum(entries);
}

template <class T>
Index write_array(const Communicator& ranks, const io::StoredMatrix& matrix, const std::string& path) {
    io::ArrayFile output(ranks, path, {matrix.location.file}, results());
    Index entries = 0;
    if (matrix.sparse) {
        output.require_room_for_sparse();
        const CsrBlock<T> block = read_canonical<T>(ranks, matrix);
        output.write(block);
        entries = block.entries();
    } else {
        const std::optional<io::Outcome> outcome = outcome_of(ranks, matrix);
        copy_dense(ranks, matrix, [&](const auto& rows) { output.write(rows, matrix.dimensions, outcome); });
    }
    output.commit();
    return ranks.sum(entries);
}

std::optional<io::StoredMatrix> own_right_hand_side(const Communicator& ranks, const io::StoredMatrix& matrix,
                                                    io::Hints hints) {
    const io::Location b{matrix.location.file, "/b"};
    if (matrix.location.path == b.path || !io::contains(ranks, b, hints)) return {};
    // A /b of another length belongs to another matrix of the file.
    const io::StoredMatrix stored = io::find_matrix(ranks, b, {io::Orientation::unknown, hints.petsc_scalar});
    const bool turns = stored.rows == 1 || hints.layout == io::Orientation::columns;
    if (stored.rows != matrix.rows && (!turns || stored.columns != matrix.rows)) return {};
    return io::find_vectors(ranks, b, b.path, matrix.rows, hints);
}

ExitStatus convert(const Job& job) {
    const Communicator& ranks = job.ranks;
    const io::StoredMatrix matrix = find_named_matrix(job, "IN");
    const std::optional<io::StoredMatrix> b = own_right_hand_side(ranks, matrix, hints_from(job.arguments));
    const std::string& path = job.arguments.text("OUT");
    const bool alone = io::names_array_file(path);
    const Index entries =
        alone ? (matrix.complex ? write_array<ComplexDouble> : write_array<double>)(ranks, matrix, path)
              : (matrix.complex ? write_native<ComplexDouble> : write_native<double>)(ranks, matrix, b, path);
    if (ranks.rank() != 0) return done;
    fmt::print("{}: {} ({} x {}, {}, {}){}\n", path, alone ? "the matrix" : "/A", matrix.rows, matrix.columns,
               matrix.complex ? "complex" : "real", matrix.sparse ? fmt::format("{} nonzeros", entries) : "dense",
               b && !alone ? " and /b" : "");
    if (b && alone) fmt::print("It holds one matrix, so convert {} to a file of its own.\n", b->location.name());
    return done;
}

}  // namespace

Command convert_command() {
    return {"convert",
            "Write any readable matrix as a native HDF5 file with its right-hand side, or alone as .mtx, .npy, .txt or "
            ".csv.",
            {"IN", "OUT"},
            with_input_flags({}),
            "krylith convert bcsstk16.mtx.gz bcsstk16.h5\n"
            "mpirun -n 8 krylith convert model.h5:/matrices/stiffness system.h5\n"
            "krylith convert 'part_*.h5' matrix.mtx.gz\n",
            convert};
}

}  // namespace krylith::app
