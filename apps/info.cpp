#include <fmt/core.h>

#include "commands.hpp"
#include "core/errors.hpp"
#include "inputs.hpp"
#include "io/input.hpp"
#include "linalg/partitioner/partitioner.hpp"
#include "partition/hypergraph.hpp"
#include "partition/quality.hpp"
#include "solve/system.hpp"
#include "solver_flags.hpp"
#include "strategy/strategy.hpp"

namespace krylith::app {
namespace {

template <class... Args>
void say(const Job& job, fmt::format_string<Args...> line, Args&&... args) {
    if (job.ranks.rank() == 0) fmt::print("{}\n", fmt::format(line, std::forward<Args>(args)...));
}

std::string size_in_words(double bytes) {
    return bytes < 0.9995e9 ? fmt::format("{:.3g} MB", bytes / 1e6) : fmt::format("{:.3g} GB", bytes / 1e9);
}

void list(const Job& job, const io::StoredMatrix& object) {
    const std::string shape =
        object.dimensions == 1 ? fmt::format("{}", object.rows) : fmt::format("{} x {}", object.rows, object.columns);
    say(job, "{}  {} {} {}, {}{}", object.location.name(), object.complex ? "complex" : "real",
        object.sparse ? "sparse" : "dense", object.dimensions == 1 ? "vector" : "matrix", shape,
        object.sparse ? fmt::format(", {} stored entries", object.entries) : "");
}

void compare_partitions(const Job& job, const Context& context, const RowPattern& pattern, int parts) {
    say(job, "\non {} ranks   {:>12} {:>14} {:>15} {:>9}", parts, "halo values", "most of a rank", "most neighbours",
        "imbalance");
    const auto show = [&](const char* name, const std::vector<int>& row_parts) {
        const PartitionQuality quality = partition_quality(job.ranks, pattern, row_parts, parts);
        say(job, "{:<{}} {:>12} {:>14} {:>15} {:>9.3f}", name, fmt::format("on {} ranks  ", parts).size(),
            quality.halo_values, quality.most_values, quality.most_neighbours, quality.imbalance);
    };
    show("rows", row_block_parts(job.ranks, pattern, parts));
    show("graph", graph_parts(context, pattern, parts));
    if (hypergraph_available()) show("hypergraph", hypergraph_parts(job.ranks, pattern, parts));
}

template <class T>
void examine(const Job& job, const io::StoredMatrix& stored, int parts) {
    const Context context(job.ranks.handle(), DeviceChoice::cpu, false);
    const CsrBlock<T> rows = io::read_sparse<T>(job.ranks, stored);
    const auto system = System<T>::from_rows(context, rows);
    const EquilibratedMatrix<T> equilibrated(system.matrix());
    const auto strategy = Strategy::for_matrix<T>(equilibrated, Settings(Options()), nullptr, {});
    const Structure structure = analyse(system.matrix());
    const ProductCost cost = system.matrix().cost();
    const auto total = [&](Index count) { return static_cast<double>(job.ranks.sum(count)); };
    const double entries = total(cost.entries);
    const Workload work{static_cast<double>(stored.rows), total(cost.stored_values), total(cost.index_bytes), 0,
                        sizeof(T)};

    say(job, "\n{}", stored.location.name());
    say(job, "size      {} rows, {:.0f} nonzeros, {:.1f} a row", stored.rows, entries, entries / work.rows);
    say(job, "symmetry  {}",
        structure.hermitian && !structure.symmetric   ? "Hermitian"
        : structure.symmetric && !structure.hermitian ? "complex symmetric"
        : structure.symmetric                         ? "symmetric"
                                                      : "none");
    say(job, "diagonal  {} positive, {} negative, {} zero{}", structure.positive_diagonals,
        structure.negative_diagonals, structure.zero_diagonals, is_complex<T> ? " (signs of the real parts)" : "");
    const AttemptSpec& first = strategy.attempt();
    const MethodSpec spec{first.method, false, false, 30};
    const double csr_bytes = entries * (sizeof(T) + sizeof(Index)) + work.rows * sizeof(Index);
    say(job, "method    {} with {} first", first.method_name(), first.preconditioner_name());
    say(job, "choice    {}", strategy.reason());
    say(job, "memory    about {} on the devices and {} on the hosts, over all ranks{}",
        size_in_words(solve_bytes(spec, work, entries)), size_in_words(csr_bytes + 2 * work.rows * sizeof(T)),
        first.preconditioner->diagonal ? "" : ", and the preconditioner's");
    if (parts > 0)
        compare_partitions(job, context, {rows.global_rows, rows.first_row, rows.offsets, rows.columns}, parts);
}

ExitStatus info(const Job& job) {
    const auto parts = static_cast<int>(job.arguments.integer("ranks", 1, 1'000'000, 0));
    const io::Location location = io::Location::parse(job.arguments.text("FILE"));
    std::vector<io::StoredMatrix> objects = location.path.empty()
                                                ? io::list_contents(job.ranks, location.file, hints_from(job.arguments))
                                                : std::vector{find_named_matrix(job, "FILE")};
    if (objects.empty()) say(job, "{} holds no matrix or vector that can be read", location.file);
    for (const io::StoredMatrix& object : objects) list(job, object);

    std::erase_if(objects, [](const io::StoredMatrix& m) { return !m.sparse || m.rows != m.columns || m.rows == 0; });
    if (parts > 0 && objects.empty()) refuse("--ranks needs a square sparse matrix, and {} is none", location.name());
    for (const io::StoredMatrix& matrix : objects) {
        if (matrix.complex) {
            examine<ComplexDouble>(job, matrix, parts);
        } else {
            examine<double>(job, matrix, parts);
        }
    }
    return done;
}

}  // namespace

Command info_command() {
    return {"info",
            "Show what a file holds, and each sparse matrix's size, symmetry, kind and memory need.",
            {"FILE"},
            with_input_flags({{"ranks", "P", "compare the row, graph and hypergraph partitions for P ranks"}}),
            "krylith info system.h5\n"
            "mpirun -n 4 krylith info model.h5:/stiffness --ranks 64\n",
            info};
}

}  // namespace krylith::app
