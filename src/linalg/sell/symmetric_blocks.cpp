#include "linalg/sell/symmetric_blocks.hpp"

#include "linalg/sell/symmetric_blocks_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace {

/// Gathered blocks are read more slowly than slices.
constexpr double most_share_of_slices = 0.8;

/// They come on top of the slices, and must not take the room of a solve that would fit without them. They also change
/// its rounding, so what others hold of the memory counts only when that is nearly all.
bool has_room(const Device& device, std::size_t bytes) {
    return bytes <= std::min(device.total_bytes() / 16, device.free_bytes() / 2);
}

}  // namespace

template <Scalar S>
std::optional<SymmetricBlocks<S>> SymmetricBlocks<S>::of(Device& device, const LocalCsr<double>& csr, Index first_row,
                                                         const StoredRows& slices,
                                                         Index replaced_values) requires std::same_as<S, double> {
    using namespace blocks;
    const NodeMatrix matrix{csr.view(), csr.owned_columns, static_cast<LocalIndex>(first_row % node_rows)};
    const Index groups = ceil_divide<Index>(csr.rows() + matrix.lacking, Index{group_nodes} * node_rows);
    const Index nodes = groups * group_nodes;
    const Buffer<LocalIndex> link_counts(device, nodes);
    const Buffer<Index> stored_before(device, nodes + 1);
    const double most_links = evaluate(device, nodes, CountBlocks{matrix, link_counts.data(), stored_before.data()});
    if (most_links * node_rows > widest_slice) return {};

    const Buffer<Index> rounds_before(device, groups + 1);
    device.run(groups, CountRounds{link_counts.data(), rounds_before.data()});
    const Index links = device.scan(rounds_before.data(), groups) * slice_rows;
    const Index stored = 1 + device.scan(stored_before.data(), nodes);
    const Index values = size(stored, links);
    if (static_cast<double>(values) > most_share_of_slices * static_cast<double>(replaced_values) ||
        !has_room(device, values * sizeof(S)) || links > std::numeric_limits<LocalIndex>::max() / 2) {
        return {};
    }

    const auto pattern = std::make_shared<const BlockPattern>(BlockPattern{{device, groups}, {device, links}});
    const Layout layout{pattern->groups.data(), link_counts.data(), stored_before.data(), pattern->links.data()};
    device.run(groups, PlaceGroups{matrix, slices, rounds_before.data(), pattern->groups.data()});
    device.run(nodes, WriteLinks{matrix, layout});
    SymmetricBlocks result(device, pattern, stored);
    device.run(nodes * node_lanes, StoreUpper{matrix, layout, result.last_entries_.data(), result.blocks_.data()});
    result.asymmetry_ = evaluate(device, nodes * node_lanes,
                                 LinkLower{matrix, layout, result.last_entries_.data(), result.blocks_.data()});
    return result;
}

template <Scalar S>
SymmetricBlocks<S>::SymmetricBlocks(Device& device, const SymmetricBlocks<double>& source)
    : SymmetricBlocks(device, source.pattern_, source.blocks_.size()) {
    asymmetry_ = source.asymmetry_;
    device.run(last_entries_.size(), Convert<double, S>{source.last_entries_.data(), last_entries_.data()});
    device.run(blocks_.size() * MostOfBlock<S>::size,
               Convert<double, S>{reinterpret_cast<const double*>(source.blocks_.data()),
                                  reinterpret_cast<S*>(blocks_.data())});
}

template std::optional<SymmetricBlocks<double>> SymmetricBlocks<double>::of(Device&, const LocalCsr<double>&, Index,
                                                                            const StoredRows&, Index);
template SymmetricBlocks<double>::SymmetricBlocks(Device&, const SymmetricBlocks<double>&);
template SymmetricBlocks<float>::SymmetricBlocks(Device&, const SymmetricBlocks<double>&);

}  // namespace krylith
