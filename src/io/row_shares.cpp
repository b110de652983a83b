#include "io/row_shares.hpp"

#include <algorithm>

#include "io/limits.hpp"

namespace krylith::io {

RowShare balance_rows(const Communicator& ranks, Index cost, Index first_row, const HostArray<Index>& offsets) {
    // Each rank counts those of its rows that lie before each cut.
    std::vector<Index> starts(ranks.size() + 1);
    for (int rank = 0; rank <= ranks.size(); ++rank) {
        const Index target = cost_before(rank, ranks.size(), cost);
        const auto before_cut = [&](const Index& offset) {
            return offset + first_row + (&offset - offsets.data()) < target;
        };
        starts[rank] = std::partition_point(offsets.begin(), offsets.end() - 1, before_cut) - offsets.begin();
    }
    ranks.sum_each(std::span(starts));
    return {starts[ranks.rank()], starts[ranks.rank() + 1]};
}

template <class T>
Index make_room(CsrBlock<T>& block, const StoredMatrix& matrix) {
    const Index first = block.offsets.front();
    const Index count = block.offsets.back() - first;
    require_memory(static_cast<double>(count) * (sizeof(Index) + sizeof(T)), matrix);
    if (first != 0) {
        for (Index& offset : block.offsets) offset -= first;
    }
    block.columns.resize(count);
    block.values.resize(count);
    return first;
}

#define INSTANTIATE(T) template Index make_room(CsrBlock<T>&, const StoredMatrix&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
