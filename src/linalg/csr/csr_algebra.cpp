#include "linalg/csr/csr_algebra.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>

#include "core/errors.hpp"
#include "core/host_memory.hpp"
#include "device/csr_product.hpp"
#include "linalg/csr/csr_algebra_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace {

/// A product whose entries have been counted, but not yet made. If they are more than `enough`, it cannot be.
template <class T>
class CountedProduct {
public:
    CountedProduct(Device& device, CsrView<T> left, Index rows, const LocalCsr<T>& right, Index columns, Index enough)
        : device_(device),
          factors_{left,
                   right.view(),
                   rows,
                   columns,
                   right.values.size(),
                   static_cast<double>(right.values.size()) / static_cast<double>(right.rows() + 1),
                   enough},
          offsets_(device, rows + 1) {
        csr_product<T>(device, factors_, drafts_, offsets_.data(), {});
        entries_ = device.scan(offsets_.data(), rows);
    }

    [[nodiscard]] Index entries() const { return entries_; }

    LocalCsr<T> fill() && {
        LocalCsr<T> product = allocate_rows<T>(device_, std::move(offsets_), entries_);
        csr_product<T>(device_, factors_, drafts_, nullptr, product.view());
        return product;
    }

private:
    Device& device_;
    CsrFactors<T> factors_;
    Drafts<T> drafts_;
    Buffer<Index> offsets_;
    Index entries_ = 0;
};

/// Two messages for each rank's run of rows: its columns and its values.
template <class T>
std::vector<Message> row_messages(CsrView<T> csr, const std::vector<Index>& offsets, const std::vector<Index>& rows) {
    std::vector<Message> messages;
    Index row = 0;
    for (int peer = 0; peer < std::ssize(rows); row += rows[peer++]) {
        const std::size_t entries = offsets[row + rows[peer]] - offsets[row];
        if (entries == 0) continue;
        messages.push_back({peer, csr.columns + offsets[row], entries * sizeof(LocalIndex)});
        messages.push_back({peer, csr.values + offsets[row], entries * sizeof(T)});
    }
    return messages;
}

/// `ghosts` are sorted, and include those that the matrix has.
template <class T>
void take_ghosts(Device& device, Localised<T>& matrix, const std::vector<Index>& ghosts) {
    if (matrix.ghost_columns.size() == ghosts.size()) return;
    std::vector<LocalIndex> places;
    auto next = ghosts.begin();
    for (const Index ghost : matrix.ghost_columns) {
        next = std::find(next, ghosts.end(), ghost);
        places.push_back(static_cast<LocalIndex>(next - ghosts.begin()));
    }
    LocalCsr<T>& csr = matrix.csr;
    const Buffer<LocalIndex> on_device(device, places);
    device.run(csr.columns.size(), RenumberGhosts{csr.owned_columns, on_device.data(), csr.columns.data()});
    csr.ghost_count = static_cast<LocalIndex>(ghosts.size());
    matrix.ghost_columns = ghosts;
}

}  // namespace

template <class T>
LocalCsr<T> allocate_rows(Device& device, Buffer<Index> offsets, Index entries) {
    // Linux grants memory that it lacks, and kills the process that then uses it.
    constexpr double bytes_worth_asking_about = 1e8;
    const double bytes = static_cast<double>(entries) * (sizeof(T) + sizeof(LocalIndex));
    if (device.works_in_host_memory() && bytes > bytes_worth_asking_about && bytes > free_host_bytes()) {
        fail("out of host memory: {:.3g} GB more were needed; use more nodes", bytes / 1e9);
    }
    return {std::move(offsets), {device, entries}, {device, entries}};
}

template <class T>
LocalCsr<T> multiply(Device& device, CsrView<T> left, Index rows, const LocalCsr<T>& right, Index columns) {
    return CountedProduct<T>(device, left, rows, right, columns, std::numeric_limits<Index>::max()).fill();
}

template <class T>
std::optional<LocalCsr<T>> multiply_within(Device& device, const Communicator& ranks, CsrView<T> left, Index rows,
                                           const LocalCsr<T>& right, Index columns, Index most_entries) {
    std::optional<CountedProduct<T>> counted;
    ranks.agree([&] { counted.emplace(device, left, rows, right, columns, most_entries); });
    std::optional<LocalCsr<T>> product;
    if (ranks.sum(counted->entries()) <= most_entries) ranks.agree([&] { product = std::move(*counted).fill(); });
    return product;
}

template <class T>
LocalCsr<T> transpose(Device& device, const LocalCsr<T>& csr, Index first, Index count, bool conjugates) {
    const ColumnWindow window{first, count};
    const auto counts = Buffer<LocalIndex>::zeros(device, count);
    Buffer<Index> offsets(device, count + 1);
    Buffer<LocalIndex> tickets(device, csr.columns.size());
    device.run(csr.columns.size(), CountByColumn{csr.columns.data(), csr.offsets.data() + csr.rows(), window,
                                                 counts.data(), tickets.data()});
    const double longest = evaluate(device, count, MeasureColumns{counts.data(), offsets.data()});
    const Index entries = device.scan(offsets.data(), count);
    const Buffer<std::uint64_t> keys(device, entries);
    const RowLanes given = lanes_for(device, csr.rows(), csr.columns.size(), /*each=*/2, /*most=*/32);
    device.run(csr.rows() * given.count(), ListByColumn{given, csr.offsets.data(), csr.columns.data(), window,
                                                        offsets.data(), tickets.data(), keys.data()});
    tickets = {};
    // Ranking takes time with the square of a row's length, which a GPU can afford for far longer.
    const bool ranks = longest <= (device.works_in_host_memory() ? 8 : 1500) &&
                       csr.columns.size() <= std::numeric_limits<LocalIndex>::max();
    if (!ranks) device.sort_segments(keys.data(), entries, offsets.data(), count);
    LocalCsr<T> transposed{std::move(offsets), {device, entries}, {device, entries}};
    if (ranks) {
        const RowLanes lanes = RowSort::lanes_for(device, count, entries, longest);
        device.run(count * lanes.count(),
                   RankTransposed<T>{lanes, csr.values.data(), keys.data(), conjugates, transposed.view()});
    } else {
        device.run(entries, FillTransposed<T>{csr.view(), keys.data(), conjugates, transposed.view()});
    }
    return transposed;
}

template <class T>
LocalCsr<T> with_ghost_rows(const Context& context, LocalCsr<T> csr, const HaloPlan& plan) {
    if (plan.send_counts.size() == 1) return csr;
    Device& device = context.device();
    LocalCsr<T> packed;
    std::vector<Index> leaving;
    std::vector<Index> packed_offsets;
    context.ranks().agree([&] {
        const Buffer<LocalIndex> rows(device, plan.send_rows);
        Buffer<Index> lengths(device, rows.size() + 1);
        device.run(rows.size(), PackRows<T>{csr.view(), rows.data(), lengths.data(), {}});
        leaving = lengths.download(rows.size());
        packed_offsets.resize(leaving.size() + 1);
        std::inclusive_scan(leaving.begin(), leaving.end(), packed_offsets.begin() + 1);
        lengths.upload(packed_offsets);
        packed = {std::move(lengths), {device, packed_offsets.back()}, {device, packed_offsets.back()}};
        device.run(rows.size(), PackRows<T>{csr.view(), rows.data(), nullptr, packed.view()});
    });
    const HostArray<Index> arriving = context.ranks().exchange(leaving.data(), plan.send_counts, plan.receive_counts);

    std::vector<Index> offsets{csr.values.size()};
    LocalCsr<T> all;
    context.ranks().agree([&] {
        for (const Index length : arriving) offsets.push_back(offsets.back() + length);
        all = {{device, csr.rows() + std::ssize(offsets)}, {device, offsets.back()}, {device, offsets.back()}};
    });
    context.collectives().start_halo_exchange(row_messages(packed.view(), packed_offsets, plan.send_counts),
                                              row_messages(all.view(), offsets, plan.receive_counts));
    device.copy(all.offsets.data(), csr.offsets.data(), csr.offsets.bytes());
    device.copy(all.columns.data(), csr.columns.data(), csr.columns.bytes());
    device.copy(all.values.data(), csr.values.data(), csr.values.bytes());
    device.upload(all.offsets.data() + csr.rows(), offsets.data(), offsets.size() * sizeof(Index));
    context.collectives().finish();
    return all;
}

template <class T>
std::pair<LocalCsr<T>, LocalCsr<T>> split_rows(Device& device, LocalCsr<T> csr, Index rows) {
    if (rows == csr.rows()) return {std::move(csr), LocalCsr<T>{}};
    Index cut = 0;
    device.download(&cut, csr.offsets.data() + rows, sizeof cut);
    const auto part = [&](Index first_row, Index end_row, Index first, Index end) {
        LocalCsr<T> made{{device, end_row - first_row + 1},
                         {device, end - first},
                         {device, end - first},
                         csr.owned_columns,
                         csr.ghost_count};
        device.run(made.offsets.size(),
                   ShiftIndices<Index, Index>{csr.offsets.data() + first_row, -first, made.offsets.data()});
        made.columns.copy_from(csr.columns.data() + first);
        made.values.copy_from(csr.values.data() + first);
        return made;
    };
    return {part(0, rows, 0, cut), part(rows, csr.rows(), cut, csr.values.size())};
}

template <class T>
LocalCsr<T> on_all_ranks(const Context& context, const LocalCsr<T>& csr, RowRange rows) {
    Device& device = context.device();
    const RowPartition shares = RowPartition::from_counts(context.ranks(), csr.values.size());
    const Index first = shares.first(context.ranks().rank());
    const Index entries = shares.global_rows();
    LocalCsr<T> whole;
    Buffer<double> pattern;
    context.ranks().agree([&] {
        whole = {{device, rows.global + 1}, {device, entries}, Buffer<T>::zeros(device, entries)};
        pattern = Buffer<double>::zeros(device, rows.global + 1 + entries);
    });
    double* offsets = pattern.data();
    double* columns = offsets + rows.global + 1;
    device.run(rows.count, ShiftIndices<Index, double>{csr.offsets.data() + 1, first, offsets + rows.first + 1});
    device.run(csr.columns.size(), ShiftIndices<LocalIndex, double>{csr.columns.data(), 0, columns + first});
    device.copy(whole.values.data() + first, csr.values.data(), csr.values.bytes());
    context.collectives().sum(pattern.data(), pattern.size());
    context.collectives().sum(whole.values.data(), entries);
    device.run(rows.global + 1, ShiftIndices<double, Index>{offsets, 0, whole.offsets.data()});
    device.run(entries, ShiftIndices<double, LocalIndex>{columns, 0, whole.columns.data()});
    return whole;
}

template <class T>
Localised<T> with_local_columns(Device& device, LocalCsr<T> csr, RowRange columns) {
    const CsrGroups<LocalIndex> groups{csr.offsets.data(), csr.columns.data(), csr.rows()};
    if (columns.count == columns.global &&
        evaluate(device, Warp::elements(device, groups.count()), FindDisorder{groups}) == 0) {
        csr.owned_columns = static_cast<LocalIndex>(columns.count);
        csr.ghost_count = 0;
        return {std::move(csr), {}};
    }
    DeviceCsr<T> global{std::move(csr.offsets), {device, csr.columns.size()}, std::move(csr.values)};
    device.run(csr.columns.size(), Convert<LocalIndex, Index>{csr.columns.data(), global.columns.data()});
    csr.columns = {};
    return renumber(device, columns, std::move(global));
}

template <class T>
void share_ghosts(Device& device, Localised<T>& a, Localised<T>& b) {
    std::vector<Index> ghosts;
    std::ranges::set_union(a.ghost_columns, b.ghost_columns, std::back_inserter(ghosts));
    take_ghosts(device, a, ghosts);
    take_ghosts(device, b, ghosts);
}

#define INSTANTIATE(T)                                                                                   \
    template LocalCsr<T> allocate_rows(Device&, Buffer<Index>, Index);                                   \
    template LocalCsr<T> multiply(Device&, CsrView<T>, Index, const LocalCsr<T>&, Index);                \
    template std::optional<LocalCsr<T>> multiply_within(Device&, const Communicator&, CsrView<T>, Index, \
                                                        const LocalCsr<T>&, Index, Index);               \
    template LocalCsr<T> transpose(Device&, const LocalCsr<T>&, Index, Index, bool);                     \
    template LocalCsr<T> with_ghost_rows(const Context&, LocalCsr<T>, const HaloPlan&);                  \
    template std::pair<LocalCsr<T>, LocalCsr<T>> split_rows(Device&, LocalCsr<T>, Index);                \
    template LocalCsr<T> on_all_ranks(const Context&, const LocalCsr<T>&, RowRange);                     \
    template Localised<T> with_local_columns(Device&, LocalCsr<T>, RowRange);                            \
    template void share_ghosts(Device&, Localised<T>&, Localised<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
