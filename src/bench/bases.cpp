#include "bench/bases.hpp"

#include <algorithm>

#include "core/stopwatch.hpp"
#include "partition/hypergraph.hpp"

namespace krylith::bench {

void compare_bases(const Context& context, const CsrBlock<double>& rows, int size, int repeats,
                   const std::function<void(const BasisTime&)>& take) {
    auto system = System<double>::from_rows(context, rows);
    const std::vector<double> ones(rows.rows(), 1);
    const Settings usual{Options{}};
    std::vector<BasisSettings> bases;
    for (const BasisKind kind :
         {BasisKind::mgs, BasisKind::cgs2, BasisKind::incomplete, BasisKind::dcgs2, BasisKind::sstep}) {
        bases.push_back(usual.basis_settings(kind, size));
    }
    if (context.ranks().size() > 1) bases.emplace_back(BasisSettings(bases.back())).matrix_powers = true;

    const auto run_all = [&](double partition_seconds) {
        const Index halo_values = context.ranks().sum(system.matrix().cost().ghosts);
        for (const BasisSettings& basis : bases) {
            std::vector<BasisFindings> runs(repeats);
            for (BasisFindings& run : runs) run = build_basis(system, basis, ones.data(), size).findings;
            std::sort(runs.begin(), runs.end(),
                      [](const auto& a, const auto& b) { return a.build_seconds < b.build_seconds; });
            take({basis, system.partition(), partition_seconds, halo_values, runs[(repeats - 1) / 2]});
        }
    };
    run_all(0);
    if (!system.can_move_rows() || !hypergraph_available()) return;
    const Stopwatch watch;
    system.move_rows_by_hypergraph();
    run_all(context.ranks().max(watch.seconds()));
}

}  // namespace krylith::bench
