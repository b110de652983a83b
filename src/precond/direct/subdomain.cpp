#include "precond/direct/subdomain.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

#include "core/host_memory.hpp"
#include "precond/direct/matching.hpp"
#include "precond/interruption.hpp"

namespace krylith {
namespace {

/// The overlap ends after so many layers, or when it has as many unknowns as the rank; a small one is free.
constexpr int most_layers = 4;
constexpr Index free_overlap = 1000;

std::vector<Index> consecutive(Index first, Index count) {
    std::vector<Index> numbers(count);
    std::iota(numbers.begin(), numbers.end(), first);
    return numbers;
}

template <Scalar T>
CsrBlock<T> own_rows(const SparseMatrix<T>& a) {
    CsrBlock<T> rows;
    a.context().ranks().agree([&] {
        std::vector<LocalIndex> all(a.rows());
        std::iota(all.begin(), all.end(), 0);
        rows = download_rows(a.local(), a.distribution(), all);
    });
    return rows;
}

/// Collective. The rows `wanted`, which are sorted, from those that each rank has in `own`.
template <Scalar T>
CsrBlock<T> fetch_rows(const SparseMatrix<T>& a, const CsrBlock<T>& own, const std::vector<Index>& wanted) {
    const Communicator& ranks = a.context().ranks();
    const HaloPlan plan(ranks, a.distribution().partition, wanted);
    std::vector<Index> lengths;
    std::vector<Index> counts(ranks.size(), 0);
    CsrBlock<T> sent;
    ranks.agree([&] {
        for (int peer = 0; peer < ranks.size(); ++peer) {
            for (Index i = 0; i < plan.send_counts[peer]; ++i) {
                const LocalIndex row = plan.send_rows[lengths.size()];
                const Index first = own.offsets[row];
                const Index end = own.offsets[row + 1];
                counts[peer] += lengths.emplace_back(end - first);
                sent.columns.insert(sent.columns.end(), own.columns.begin() + first, own.columns.begin() + end);
                sent.values.insert(sent.values.end(), own.values.begin() + first, own.values.begin() + end);
            }
        }
    });
    const std::vector<Index> arriving = ranks.incoming_counts(counts);
    CsrBlock<T> rows;
    for (const Index length : ranks.exchange(lengths.data(), plan.send_counts, plan.receive_counts)) {
        rows.offsets.push_back(rows.offsets.back() + length);
    }
    rows.columns = ranks.exchange(sent.columns.data(), counts, arriving);
    rows.values = ranks.exchange(sent.values.data(), counts, arriving);
    return rows;
}

/// Collective. Whether rank 0 has room for a few copies of the matrix.
template <Scalar T>
bool can_gather(const SparseMatrix<T>& a) {
    const Communicator& ranks = a.context().ranks();
    const Index size = ranks.sum(a.cost().entries) + a.range().global;
    const double bytes = 5.0 * static_cast<double>(size) * (sizeof(T) + sizeof(Index));
    return ranks.all(size < std::numeric_limits<LocalIndex>::max() && (ranks.rank() > 0 || bytes < free_host_bytes()));
}

template <Scalar T>
Subdomain<T> gather(const SparseMatrix<T>& a, const CsrBlock<T>& own) {
    const Communicator& ranks = a.context().ranks();
    Subdomain<T> whole;
    whole.equations = whole.unknowns = consecutive(0, ranks.rank() == 0 ? a.range().global : 0);
    const CsrBlock<T> rows = fetch_rows(a, own, whole.equations);
    ranks.agree([&] { whole.matrix = square_block<T>(rows.offsets, rows.columns, rows.values, 0); });
    return whole;
}

/// Collective. The equation for each of this rank's unknowns.
template <Scalar T>
std::vector<Index> pair_equations(const SparseMatrix<T>& a, const CsrBlock<T>& own, bool matched) {
    const Communicator& ranks = a.context().ranks();
    std::vector<Index> equations = consecutive(a.range().first, a.rows());
    if (!matched || ranks.size() == 1 || !can_gather(a)) return equations;
    Subdomain<T> whole = gather(a, own);
    const std::vector<Index> all = Interruption::run_aside(ranks, [matrix = std::move(whole.matrix)] {
        const Matching matching = match(matrix);
        return std::vector<Index>(matching.row_of_column.begin(), matching.row_of_column.end());
    });
    Fetch(ranks, a.distribution().partition, whole.unknowns).scatter(all.data(), equations.data());
    return equations;
}

/// Adds to the sorted `known` at most `room` of the `columns` that it lacks, and returns those.
std::vector<Index> extend(std::vector<Index>& known, std::span<const Index> columns, Index room) {
    std::vector<Index> layer;
    std::copy_if(columns.begin(), columns.end(), std::back_inserter(layer),
                 [&](Index column) { return !std::binary_search(known.begin(), known.end(), column); });
    std::sort(layer.begin(), layer.end());
    layer.erase(std::unique(layer.begin(), layer.end()), layer.end());
    layer.resize(std::min<Index>(std::ssize(layer), room));
    const auto middle = known.insert(known.end(), layer.begin(), layer.end());
    std::inplace_merge(known.begin(), middle, known.end());
    return layer;
}

}  // namespace

template <Scalar T>
Subdomain<T> overlapping_subdomain(const SparseMatrix<T>& a, bool matched) {
    const Communicator& ranks = a.context().ranks();
    const CsrBlock<T> own = own_rows(a);
    const std::vector<Index> paired = pair_equations(a, own, matched);
    const Index largest = a.rows() + std::max(a.rows(), free_overlap);

    Subdomain<T> part;
    std::vector<Index> layer = part.unknowns = consecutive(a.range().first, a.rows());
    for (int depth = 0;; ++depth) {
        Interruption::check(ranks);
        const HostArray<Index> theirs = Fetch(ranks, a.distribution().partition, layer).gather(paired.data());
        const std::vector<Index> equations = extend(part.equations, theirs, largest);
        if (depth == most_layers || ranks.size() == 1) break;
        layer = extend(part.unknowns, fetch_rows(a, own, equations).columns, largest - std::ssize(part.unknowns));
    }

    const CsrBlock<T> rows = fetch_rows(a, own, part.equations);
    ranks.agree([&] {
        for (Index i = 0; i < rows.rows(); ++i) {
            for (Index k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k) {
                const auto found = std::lower_bound(part.unknowns.begin(), part.unknowns.end(), rows.columns[k]);
                if (found == part.unknowns.end() || *found != rows.columns[k]) continue;
                part.matrix.add(static_cast<LocalIndex>(found - part.unknowns.begin()), rows.values[k]);
            }
            part.matrix.end_row();
        }
    });
    return part;
}

#define INSTANTIATE(T) template Subdomain<T> overlapping_subdomain(const SparseMatrix<T>&, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
