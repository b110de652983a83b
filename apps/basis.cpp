#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "core/errors.hpp"
#include "inputs.hpp"
#include "krylov_run.hpp"
#include "outputs.hpp"
#include "progress_line.hpp"
#include "solver_flags.hpp"
#include "strategy/basis_study.hpp"

namespace krylith::app {
namespace {

void print_summary(const nlohmann::ordered_json& report) {
    const auto& seconds = report["seconds"];
    const auto& messages = report["communication"];
    fmt::print("basis     {} steps by {}, {} rows, on {} rank(s) ({}, partition: {})\n", report["size"].get<Index>(),
               report["basis"].get<std::string>(), report["rows"].get<Index>(), report["ranks"].get<int>(),
               report["device"].get<std::string>(), report["partition"].get<std::string>());
    for (const auto& note : report["notes"]) fmt::print("note      {}\n", note.get<std::string>());
    fmt::print("accuracy  loss of orthogonality {:.1e}, error of A V = V H {:.1e}\n",
               report["orthogonality_loss"].get<double>(), report["relation_error"].get<double>());
    fmt::print("messages  {} reductions, {} halo exchanges, {} values in a product's halo\n",
               messages["reductions"].get<Index>(), messages["halo_exchanges"].get<Index>(),
               messages["halo_values"].get<Index>());
    fmt::print("time      set-up {}, basis {}; {} in all\n", duration(seconds["setup"]), duration(seconds["solve"]),
               duration(seconds["total"]));
}

template <class T>
ExitStatus build(const Job& job, const Options& options, const io::StoredMatrix& matrix,
                 const std::optional<io::StoredMatrix>& start, Outputs& outputs) {
    const auto size = static_cast<int>(job.arguments.integer("size", 1, most_basis_steps));
    repeat_count(job.arguments);  // refuses a bad one before any work
    KrylovRun<T> run(job, options, matrix, size + 1);
    const RowRange rows = run.rows();
    const DenseBlock<T> b = read_right_hand_side<T>(job, start, rows.global, rows.first, rows.count);
    if (b.columns != 1)
        refuse("{} has {} columns, but a basis starts from one vector", start->location.name(), b.columns);

    DenseBlock<T> v = run.template block<T>(outputs.wanted() ? size + 1 : 0);
    BasisReport<PublicScalar<T>> found;
    run.repeat([&](bool last) {
        const auto vectors = as_public(v.values);
        found = run.solver().basis(as_public(b.values), size, last ? vectors : vectors.first(0));
        return found.seconds;
    });
    if (outputs.data) {
        std::vector<T> by_rows;
        for (int k = 0; k < (size + 1) * size; ++k) {
            const auto entry = found.hessenberg[k / size + k % size * (size + 1)];
            by_rows.push_back(from_parts<T>(std::real(entry), std::imag(entry)));
        }
        outputs.data->write_rows("/V", v, 2);
        outputs.data->write_small<T>("/H", by_rows, {size + 1, size});
    }
    if (outputs.array) {
        DenseBlock<T> h{size + 1, 0, job.ranks.rank() == 0 ? size + 1 : 0, size, {}};
        for (const auto entry : found.hessenberg) h.values.push_back(from_parts<T>(std::real(entry), std::imag(entry)));
        outputs.array->write(v, 2);
        outputs.second_array->write(h, 2);
    }
    const nlohmann::ordered_json report = run.conclude(outputs,
                                                       {{"basis", found.basis},
                                                        {"size", size},
                                                        {"orthogonality_loss", found.orthogonality_loss},
                                                        {"relation_error", found.relation_error}},
                                                       found);
    if (job.ranks.rank() == 0 && !job.arguments.has("quiet")) print_summary(report);
    return done;
}

ExitStatus basis(const Job& job) {
    const Options options = agreed_options(job);
    const io::StoredMatrix matrix = find_square_matrix(job, "SYSTEM");
    const std::optional<io::StoredMatrix> start = find_right_hand_side(job, matrix);
    Outputs outputs(job, {"SYSTEM"}, {"basis", {"V", "H"}, {"partition"}}, "H");
    return matrix.complex || (start && start->complex) ? build<ComplexDouble>(job, options, matrix, start, outputs)
                                                       : build<double>(job, options, matrix, start, outputs);
}

}  // namespace

Command basis_command() {
    return {"basis",
            "Build a Krylov basis V of A from b, with A V[:, :M] = V H, and measure it.",
            {"SYSTEM"},
            with_common_flags(
                {{"size", "M", "the number of steps, at most 1000 (required)"},
                 {"output,o", "FILE", "the HDF5 file that gets /V and /H, or NAME.npy, .mtx, .txt or .csv"},
                 {"rhs", "B", "the first vector: FILE, FILE:/PATH or 'ones' (default: /b beside the matrix)"}},
                {"device", "share-gpu", "partition", "basis", "block-steps", "window", "matrix-powers"}),
            "mpirun -n 4 krylith basis system.h5 --size 30 -o basis.h5\n"
            "krylith basis matrix.mtx --rhs ones --size 60 --basis sstep --block-steps 6 --report basis.json\n",
            basis};
}

}  // namespace krylith::app
