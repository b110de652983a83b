#include <fmt/core.h>

#include <algorithm>

#include "commands.hpp"
#include "core/errors.hpp"
#include "io/input.hpp"
#include "io/output.hpp"
#include "io/triplets.hpp"
#include "partition/row_partition.hpp"

namespace krylith::app {
namespace {

/// Returns the number of entries written.
template <class T>
Index copy_sparse(const Communicator& ranks, const io::StoredMatrix& source, io::OutputFile& output) {
    CsrBlock<T> block = io::read_sparse<T>(ranks, source);
    ranks.agree([&] {
        io::make_canonical(block);
        if (!std::all_of(block.values.begin(), block.values.end(), [](T value) { return is_finite(value); })) {
            refuse("{} has repeated entries whose sum is not finite", source.location.name());
        }
    });
    output.write_sparse("/A", block);
    return ranks.sum(block.entries());
}

void copy_dense(const Communicator& ranks, const io::StoredMatrix& source, io::OutputFile& output,
                const std::string& name) {
    const RowPartition rows = RowPartition::even(source.rows, ranks.size());
    const auto copy = [&]<class T>(T /*type*/) {
        output.write_rows(name, io::read_rows<T>(ranks, source, rows.first(ranks.rank()), rows.count(ranks.rank())),
                          source.dimensions);
    };
    if (source.complex) {
        source.single_precision ? copy(ComplexFloat{}) : copy(ComplexDouble{});
    } else {
        source.single_precision ? copy(float{}) : copy(double{});
    }
}

ExitStatus convert(const Job& job) {
    const Communicator& ranks = job.ranks;
    const io::StoredMatrix matrix = io::find_matrix(ranks, io::Location::parse(job.arguments.text("IN")));
    const io::Location b{matrix.location.file, "/b"};
    std::optional<io::StoredMatrix> right_hand_side;
    if (matrix.location.path != b.path && io::contains(ranks, b)) {
        // A /b of another length belongs to another matrix of the file.
        const io::StoredMatrix stored = io::find_matrix(ranks, b);
        if (stored.rows == matrix.rows || (stored.rows == 1 && stored.columns == matrix.rows)) {
            right_hand_side = io::find_vectors(ranks, b, b.path, matrix.rows);
        }
    }
    const std::string& path = job.arguments.text("OUT");
    io::OutputFile output(ranks, path, {matrix.location.file});

    std::string storage = "dense";
    if (matrix.sparse) {
        const auto copy = matrix.complex ? copy_sparse<ComplexDouble> : copy_sparse<double>;
        storage = fmt::format("{} nonzeros", copy(ranks, matrix, output));
    } else {
        copy_dense(ranks, matrix, output, "/A");
    }
    if (right_hand_side) copy_dense(ranks, *right_hand_side, output, "/b");
    output.commit();
    if (ranks.rank() == 0) {
        fmt::print("{}: /A ({} x {}, {}, {}){}\n", path, matrix.rows, matrix.columns,
                   matrix.complex ? "complex" : "real", storage, right_hand_side ? " and /b" : "");
    }
    return done;
}

}  // namespace

Command convert_command() {
    return {"convert",
            "Write any readable matrix as a native HDF5 file, with its right-hand side if it has one.",
            {"IN", "OUT"},
            {},
            "krylith convert bcsstk16.mtx.gz bcsstk16.h5\n"
            "mpirun -n 8 krylith convert model.h5:/matrices/stiffness system.h5\n",
            convert};
}

}  // namespace krylith::app
