#include "inputs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "models/grid_problems.hpp"
#include "partition/redistribution.hpp"
#include "strategy/memory_need.hpp"

namespace krylith::app {

io::StoredMatrix find_named_matrix(const Job& job, const std::string& name) {
    return io::find_matrix(job.ranks, io::Location::parse(job.arguments.text(name)), hints_from(job.arguments));
}

io::StoredMatrix find_square_matrix(const Job& job, const std::string& operand) {
    io::StoredMatrix matrix =
        io::find_matrix(job.ranks, io::Location::parse(job.arguments.text(operand)), hints_from(job.arguments), true);
    if (matrix.rows != matrix.columns || matrix.rows == 0) {
        refuse("{} has {} rows and {} columns, but the matrix must be square and not empty", matrix.location.name(),
               matrix.rows, matrix.columns);
    }
    return matrix;
}

io::StoredMatrix find_named_vectors(const Job& job, const io::Location& location, const std::string& default_path,
                                    Index rows) {
    return io::find_vectors(job.ranks, location, default_path, rows, hints_from(job.arguments));
}

std::optional<io::StoredMatrix> find_optional_vectors(const Job& job, const std::string& flag,
                                                      const std::string& default_path, Index rows) {
    if (!job.arguments.has(flag)) return {};
    return find_named_vectors(job, io::Location::parse(job.arguments.text(flag)), default_path, rows);
}

template <class T>
CsrBlock<T> read_beside(const Job& job, const io::StoredMatrix& stored, Index count) {
    const CsrBlock<T> rows = io::read_sparse<T>(job.ranks, stored);
    const RowPartition wanted = RowPartition::from_counts(job.ranks, count);
    std::vector<int> owners(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) owners[i] = wanted.owner(rows.first_row + i);
    return Redistribution(job.ranks, rows.first_row, owners).move_matrix<T>(rows.offsets, rows.columns, rows.values);
}

std::optional<io::StoredMatrix> find_right_hand_side(const Job& job, const io::StoredMatrix& matrix) {
    const std::optional<std::string> named = job.arguments.optional_text("rhs");
    if (named == "ones") return {};
    const io::Location location = named ? io::Location::parse(*named) : io::Location{matrix.location.file, "/b"};
    return find_named_vectors(job, location, "/b", matrix.rows);
}

template <class T>
DenseBlock<T> read_right_hand_side(const Job& job, const std::optional<io::StoredMatrix>& stored, Index global_rows,
                                   Index first_row, Index rows) {
    if (stored) return io::read_rows<T>(job.ranks, *stored, first_row, rows);
    DenseBlock<T> ones{global_rows, first_row, rows, 1, {}};
    job.ranks.agree([&] { ones.values.assign(rows, T{1}); });
    return ones;
}

#define INSTANTIATE(T)                                                                                            \
    template CsrBlock<T> read_beside(const Job&, const io::StoredMatrix&, Index);                                 \
    template DenseBlock<T> read_right_hand_side(const Job&, const std::optional<io::StoredMatrix>&, Index, Index, \
                                                Index);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

namespace {

void require_model_to_fit(const Context& context, const std::string& kind, Index cells, Index rows, Index entries,
                          Index vectors) {
    io::StoredMatrix model;
    model.sparse = true;
    model.rows = model.columns = rows;
    model.entries = entries;
    MemoryNeed need = least_memory_for_basis(model, vectors);
    if (vectors == 0) need = {0, need.host, need.host};  // it stays on the host
    // More rows than the ranks can number are bad input, which `model_partition` refuses.
    if (model.rows / context.ranks().size() <= std::numeric_limits<LocalIndex>::max())
        require_fit(context, need, fmt::format("{} {}^3", kind, cells));
}

}  // namespace

CsrBlock<double> fitting_model_matrix(const Context& context, const std::string& kind, Index cells, Index vectors) {
    const Index line = 3 * cells - 2;
    const Index entries = kind == "shuffled" ? line * line * line : (7 * cells - 6) * cells * cells;
    require_model_to_fit(context, kind, cells, cells * cells * cells, entries, vectors);
    return model_matrix(context.ranks(), kind, cells);
}

ElementSystem fitting_element_system(const Context& context, const std::string& kind, Index cells) {
    const auto [rows, entries] = element_counts(kind, cells);
    const Index of_mass = kind == "solid" ? entries / 3 : 0;
    require_model_to_fit(context, kind, cells, rows, entries + of_mass, 0);
    return element_system(context.ranks(), kind, cells);
}

std::optional<std::vector<int>> read_owners(const Job& job, Index global_rows, Index first_row, Index rows) {
    const std::optional<io::Location> location = named_file(job.arguments, "partition");
    if (!location) return {};
    const io::StoredMatrix stored = find_named_vectors(job, *location, "/partition", global_rows);
    const std::string name = stored.location.name();
    if (stored.complex) refuse("{} is complex, but a partition holds a rank for each row", name);
    const DenseBlock<double> block = io::read_rows<double>(job.ranks, stored, first_row, rows);
    if (block.columns != 1) refuse("{} has {} columns, but a partition has one", name, block.columns);
    std::vector<int> owners;
    int highest = 0;
    job.ranks.agree([&] {
        for (const double owner : block.values) {
            if (owner < 0 || owner >= job.ranks.size() || owner != std::floor(owner)) {
                refuse(
                    "{}[{}] is {}, but this job's ranks are 0 to {}; run on as many ranks as the partition was made "
                    "for",
                    name, first_row + std::ssize(owners), owner, job.ranks.size() - 1);
            }
            highest = std::max(highest, owners.emplace_back(static_cast<int>(owner)));
        }
    });
    highest = job.ranks.max(highest);
    if (highest + 1 < job.ranks.size() && job.ranks.rank() == 0) {
        fmt::print(stderr, "krylith: {} gives rows to {} of the {} ranks only\n", name, highest + 1, job.ranks.size());
    }
    return owners;
}

}  // namespace krylith::app
