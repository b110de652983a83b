#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "core/errors.hpp"
#include "matrix_input.hpp"
#include "progress_line.hpp"
#include "solver/basis_study.hpp"
#include "solver_flags.hpp"

namespace krylith::app {
namespace {

constexpr Index largest_size = 1000;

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
ExitStatus build(const Job& job, const Settings& settings, const io::StoredMatrix& matrix,
                 const std::optional<io::StoredMatrix>& start, Outputs& outputs) {
    const auto size = static_cast<int>(job.arguments.integer("size", 1, largest_size));
    const int repeats = repeat_count(job.arguments);
    const Context context(job.ranks.handle(), settings.device, settings.share_gpu);
    Stopwatch watch;
    MatrixInput<T> input(context, matrix);
    const RowRange rows = input.range();
    const DenseBlock<T> b = read_right_hand_side<T>(job, start, rows.global, rows.first, rows.count);
    if (b.columns != 1)
        refuse("{} has {} columns, but a basis starts from one vector", start->location.name(), b.columns);
    const auto owners = read_owners(job, rows.global, rows.first, rows.count);
    const double read_seconds = job.ranks.max(watch.lap());

    std::optional<System<T>> system;
    BasisSettings basis;
    BuiltBasis<T> built;
    std::vector<double> upload;
    std::vector<double> setup;
    std::vector<double> solve;
    for (int run = 1; run <= repeats; ++run) {
        system.reset();
        watch.lap();
        system.emplace(input.build([&] { upload.push_back(job.ranks.max(watch.lap())); }));
        if (owners) system->move_rows(*owners);
        if (settings.partition == PartitionKind::hypergraph) system->move_rows_by_hypergraph();
        basis = choose_basis(*system, settings, size);
        const double prepared = job.ranks.max(watch.lap());
        built = build_basis(*system, basis, b.values.data(), size, outputs.data && run == repeats);
        setup.push_back(prepared + built.findings.setup_seconds);
        solve.push_back(built.findings.build_seconds);
    }

    watch.lap();
    if (outputs.data) {
        built.vectors.first_row = rows.first;
        outputs.data->write_rows("/V", built.vectors, 2);
        outputs.data->write_small<T>("/H", built.hessenberg, {size + 1, size});
        if (system->partition() != "rows") outputs.write_owners(system->owners(), rows.global, rows.first);
        outputs.data->commit();
    }
    const BasisFindings& found = built.findings;
    std::vector<std::string> notes = context.notes();
    notes.insert(notes.end(), found.notes.begin(), found.notes.end());
    const nlohmann::ordered_json report{{"basis", word_for("basis", basis.kind)},
                                        {"size", size},
                                        {"orthogonality_loss", found.orthogonality_loss},
                                        {"relation_error", found.relation_error},
                                        {"precision", "double"},
                                        {"partition", system->partition()},
                                        {"device", context.device_kind()},
                                        {"ranks", job.ranks.size()},
                                        {"rows", rows.global},
                                        {"nonzeros", job.ranks.sum(system->matrix().cost().entries)},
                                        {"seconds",
                                         {{"read", read_seconds},
                                          {"upload", median(upload)},
                                          {"setup", median(setup)},
                                          {"solve", median(solve)},
                                          {"write", job.ranks.max(watch.lap())},
                                          {"total", job.since_start.seconds()}}},
                                        {"communication",
                                         {{"reductions", found.messages.reductions},
                                          {"halo_exchanges", found.messages.halo_exchanges},
                                          {"halo_values", job.ranks.sum(system->matrix().cost().ghosts)}}},
                                        {"notes", notes}};
    outputs.write_report(report);
    if (job.ranks.rank() == 0 && !job.arguments.has("quiet")) print_summary(report);
    return done;
}

ExitStatus basis(const Job& job) {
    const Settings settings(options_from(job.arguments));
    const io::StoredMatrix matrix = find_square_matrix(job, "SYSTEM");
    const std::optional<io::StoredMatrix> start = find_right_hand_side(job, matrix);
    Outputs outputs(job, {"SYSTEM"});
    return matrix.complex || (start && start->complex) ? build<ComplexDouble>(job, settings, matrix, start, outputs)
                                                       : build<double>(job, settings, matrix, start, outputs);
}

}  // namespace

Command basis_command() {
    return {"basis",
            "Build a Krylov basis V of A from b, with A V[:, :M] = V H, and measure it.",
            {"SYSTEM"},
            with_common_flags(
                {{"size", "M", "the number of steps, at most 1000 (required)"},
                 {"output,o", "FILE", "the HDF5 file that gets /V and /H"},
                 {"rhs", "B", "the first vector: FILE, FILE:/PATH or 'ones' (default: /b beside the matrix)"}},
                {"device", "share-gpu", "partition", "basis", "block-steps", "window", "matrix-powers"}),
            "mpirun -n 4 krylith basis system.h5 --size 30 -o basis.h5\n"
            "krylith basis matrix.mtx --rhs ones --size 60 --basis sstep --block-steps 6 --report basis.json\n",
            basis};
}

}  // namespace krylith::app
