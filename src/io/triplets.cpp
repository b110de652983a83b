#include "io/triplets.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"

namespace krylith::io {
namespace {

/// Collective. Cuts between buckets of rows: a histogram of single rows would grow with the whole matrix.
template <class T>
RowShare balanced_rows(const Communicator& ranks, const Triplets<T>& entries, Index rows) {
    if (ranks.size() == 1 || rows == 0) return {0, rows};
    const Index most_buckets = std::max<Index>(1 << 16, Index{64} * ranks.size());
    int shift = 0;
    while ((rows >> shift) > most_buckets) ++shift;
    std::vector<Index> cost(((rows - 1) >> shift) + 2);
    for (const Triplet<T>& entry : entries) ++cost[(entry.row >> shift) + 1];
    ranks.sum_each(std::span(cost));
    std::partial_sum(cost.begin(), cost.end(), cost.begin());
    const auto first_row_of = [&](Index bucket) { return std::min(bucket << shift, rows); };
    for (Index bucket = 0; bucket < std::ssize(cost); ++bucket) cost[bucket] += first_row_of(bucket);

    const auto start_of = [&](int rank) {
        const Index target = cost_before(rank, ranks.size(), cost.back());
        return first_row_of(std::lower_bound(cost.begin(), cost.end(), target) - cost.begin());
    };
    return {start_of(ranks.rank()), start_of(ranks.rank() + 1)};
}

/// Which ranks want a row. The ranges may overlap and leave gaps.
class Recipients {
public:
    explicit Recipients(const std::vector<RowShare>& ranges) {
        for (const RowShare& range : ranges) cuts_.insert(cuts_.end(), {range.first, range.end});
        std::sort(cuts_.begin(), cuts_.end());
        cuts_.erase(std::unique(cuts_.begin(), cuts_.end()), cuts_.end());
        ranks_.resize(cuts_.size() + 1);
        for (int rank = 0; rank < std::ssize(ranges); ++rank) {
            for (auto part = segment(ranges[rank].first); part < segment(ranges[rank].end); ++part) {
                ranks_[part].push_back(rank);
            }
        }
    }

    [[nodiscard]] const std::vector<int>& of(Index row) const { return ranks_[segment(row)]; }

private:
    [[nodiscard]] Index segment(Index row) const {
        return std::upper_bound(cuts_.begin(), cuts_.end(), row) - cuts_.begin();
    }

    std::vector<Index> cuts_;
    std::vector<std::vector<int>> ranks_;
};

}  // namespace

template <class T>
Triplets<T> to_triplets(const CsrBlock<T>& block) {
    Triplets<T> entries(block.entries());
    for (Index row = 0; row < block.rows(); ++row) {
        for (Index k = block.offsets[row]; k < block.offsets[row + 1]; ++k) {
            entries[k] = {block.first_row + row, block.columns[k], block.values[k]};
        }
    }
    return entries;
}

template <class T>
Triplets<T> deliver(const Communicator& ranks, Triplets<T> entries, RowShare wanted) {
    if (ranks.size() == 1) {
        std::erase_if(entries, [&](const auto& entry) { return entry.row < wanted.first || entry.row >= wanted.end; });
        return entries;
    }
    const Recipients recipients(ranks.gather_all(wanted));
    std::vector<Index> counts(ranks.size());
    Triplets<T> outgoing;
    ranks.agree([&] {
        for (const Triplet<T>& entry : entries) {
            for (const int rank : recipients.of(entry.row)) ++counts[rank];
        }
        std::vector<Index> next(counts.size());
        std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
        outgoing.resize(next.back() + counts.back());
        for (const Triplet<T>& entry : entries) {
            for (const int rank : recipients.of(entry.row)) outgoing[next[rank]++] = entry;
        }
        entries = Triplets<T>();
    });
    return ranks.exchange(outgoing.data(), counts, ranks.incoming_counts(counts));
}

template <class T>
CsrBlock<T> assemble_sparse(const Communicator& ranks, Triplets<T> entries, Index rows, Index columns) {
    const RowShare mine = balanced_rows(ranks, entries, rows);
    entries = deliver(ranks, std::move(entries), mine);
    CsrBlock<T> block;
    block.global_rows = rows;
    block.global_columns = columns;
    block.first_row = mine.first;
    ranks.agree([&] {
        // Shifted by one place, an offset is its row's cursor, and ends as the start of the next row.
        block.offsets.assign(mine.end - mine.first + 2, 0);
        for (const Triplet<T>& entry : entries) ++block.offsets[entry.row - mine.first + 2];
        std::partial_sum(block.offsets.begin(), block.offsets.end(), block.offsets.begin());
        block.columns.resize(entries.size());
        block.values.resize(entries.size());
        for (const Triplet<T>& entry : entries) {
            const Index place = block.offsets[entry.row - mine.first + 1]++;
            block.columns[place] = entry.column;
            block.values[place] = entry.value;
        }
        block.offsets.pop_back();
    });
    return block;
}

template <class T>
void add_mirror_images(const Communicator& ranks, Triplets<T>& entries, Symmetry symmetry, const std::string& name,
                       const char* stated_in) {
    if (symmetry == Symmetry::general) return;
    const auto is_below = [](const Triplet<T>& entry) { return entry.row > entry.column; };
    const bool lower = ranks.any(std::any_of(entries.begin(), entries.end(), is_below));
    ranks.agree([&] {
        const std::size_t stored = entries.size();
        entries.reserve(2 * stored);
        for (std::size_t k = 0; k < stored; ++k) {
            const auto [row, column, value] = entries[k];
            if (lower && row < column) {  // mirroring both triangles would double the entries off the diagonal
                refuse(
                    "{0} has entries below the diagonal and above it (row {1}, column {2}), but its {3} names a "
                    "symmetry; store one triangle, or write 'general' in the {3}",
                    name, row + 1, column + 1, stated_in);
            }
            const bool skew = symmetry == Symmetry::skew_symmetric;
            if (row != column) {
                const T image = symmetry == Symmetry::hermitian ? conjugate(value) : value;
                entries.push_back({column, row, skew ? -image : image});
            } else if (skew && value != T(0)) {
                refuse("{} is skew-symmetric, but its diagonal is not zero in row {}", name, row + 1);
            }
        }
    });
}

template <class T>
void make_canonical(CsrBlock<T>& block) {
    std::vector<std::pair<Index, T>> row_entries;
    const auto by_column = [](const auto& a, const auto& b) { return a.first < b.first; };
    Index kept = 0;
    Index start = 0;
    for (Index row = 0; row < block.rows(); ++row) {
        row_entries.clear();
        for (; start < block.offsets[row + 1]; ++start)
            row_entries.emplace_back(block.columns[start], block.values[start]);
        if (!std::is_sorted(row_entries.begin(), row_entries.end(), by_column)) {
            std::stable_sort(row_entries.begin(), row_entries.end(), by_column);
        }
        for (const auto& [column, value] : row_entries) {
            if (kept > block.offsets[row] && block.columns[kept - 1] == column) {
                block.values[kept - 1] += value;
            } else {
                block.columns[kept] = column;
                block.values[kept++] = value;
            }
        }
        block.offsets[row + 1] = kept;
    }
    block.columns.resize(kept);
    block.values.resize(kept);
}

#define INSTANTIATE(T)                                                                                             \
    template Triplets<T> to_triplets(const CsrBlock<T>&);                                                          \
    template Triplets<T> deliver(const Communicator&, Triplets<T>, RowShare);                                      \
    template CsrBlock<T> assemble_sparse(const Communicator&, Triplets<T>, Index, Index);                          \
    template void add_mirror_images(const Communicator&, Triplets<T>&, Symmetry, const std::string&, const char*); \
    template void make_canonical(CsrBlock<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
