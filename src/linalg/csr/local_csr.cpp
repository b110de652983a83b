#include "linalg/csr/local_csr.hpp"

#include <algorithm>
#include <limits>

#include "core/errors.hpp"
#include "device/sell.hpp"
#include "linalg/csr/csr_kernels.hpp"
#include "linalg/csr/import.hpp"
#include "linalg/vectors.hpp"

namespace krylith {
namespace {

/// Checks the entries, and finds the power of two that brings the largest near 1, as far as the smallest
/// can follow without losing a bit.
template <class T>
int inspect_entries(const Context& context, RowRange range, const DeviceCsr<T>& csr) {
    const Index entries = csr.values.size();
    const auto found = evaluate(context.device(), entries,
                                InspectEntries<T>{csr.columns.data(), csr.values.data(), entries, range.global});
    context.ranks().agree([&] {
        if (found.bad_column == 0 && found.bad_value == 0) return;
        const Index k = entries - static_cast<Index>(found.bad_column > 0 ? found.bad_column : found.bad_value);
        const std::vector<Index> offsets = csr.offsets.download();
        const Index row = range.first + (std::upper_bound(offsets.begin(), offsets.end(), k) - offsets.begin()) - 1;
        Index column = 0;
        context.device().download(&column, csr.columns.data() + k, sizeof column);
        if (found.bad_column > 0) {
            refuse("row {} has an entry in column {}, but the matrix has {} columns, counted from 0", row, column,
                   range.global);
        }
        refuse("the matrix entry in row {} and column {} is not finite", row, column);
    });
    const double largest = context.ranks().max(found.largest);
    const double smallest = 1 / context.ranks().max(found.inverse_smallest);
    if (largest == 0) return 0;
    const int room = smallest > 0 ? std::ilogb(smallest) - std::numeric_limits<double>::min_exponent - 1 : 0;
    return std::min(std::ilogb(largest), std::max(room, 0));
}

template <class T>
void sort_and_merge(Device& device, LocalCsr<T>& csr) {
    const Buffer<std::uint64_t> keys(device, csr.values.size());
    device.run(csr.rows(), MakeSortKeys{csr.offsets.data(), csr.columns.data(), keys.data()});
    csr.columns = {};
    device.sort_segments(keys.data(), keys.size(), csr.offsets.data(), csr.rows());
    Buffer<Index> offsets(device, csr.rows() + 1);
    device.run(csr.rows(), MergeRepeats<T>{csr.view(), keys.data(), offsets.data(), {}});
    const Index entries = device.scan(offsets.data(), csr.rows());
    LocalCsr<T> merged{std::move(offsets), {device, entries}, {device, entries}, csr.owned_columns, csr.ghost_count};
    device.run(csr.rows(), MergeRepeats<T>{csr.view(), keys.data(), nullptr, merged.view()});
    csr = std::move(merged);
}

}  // namespace

template <class T>
Localised<T> renumber(Device& device, RowRange columns, DeviceCsr<T> csr) {
    const Index rows = csr.offsets.size() - 1;
    const OwnedColumns owned{columns.first, columns.first + columns.count};
    Buffer<Index> ghost_offsets(device, rows + 1);
    const bool ordered =
        evaluate(device, rows, InspectRows{csr.offsets.data(), csr.columns.data(), owned, ghost_offsets.data()}) == 0;
    const Buffer<Index> ghosts(device, columns.count == columns.global ? 0 : device.scan(ghost_offsets.data(), rows));
    if (ghosts.size() > 0) {
        device.run(rows,
                   ListGhosts{csr.offsets.data(), csr.columns.data(), owned, ghost_offsets.data(), ghosts.data()});
    }
    ghost_offsets = {};
    const Index ghost_count = device.sort_unique(ghosts.data(), ghosts.size());
    if (columns.count + ghost_count > most_local_columns) {
        refuse("a rank's rows touch {} columns, and the limit is {}; use more ranks", columns.count + ghost_count,
               most_local_columns);
    }

    LocalCsr<T> local{std::move(csr.offsets),
                      {device, csr.columns.size()},
                      std::move(csr.values),
                      static_cast<LocalIndex>(columns.count),
                      static_cast<LocalIndex>(ghost_count)};
    device.run(local.columns.size(),
               LocaliseColumns{csr.columns.data(), owned, ghosts.data(), ghost_count, local.columns.data()});
    csr.columns = {};
    if (!ordered) {
        sort_and_merge(device, local);
    } else if (ghost_count > 0) {
        device.run(rows, RotateLowerGhosts<T>{local.view(), local.owned_columns});
    }
    return {std::move(local), ghosts.download(ghost_count)};
}

template <class T>
DeviceCsr<T> upload_csr(const Context& context, std::span<const Index> offsets, std::span<const Index> columns,
                        const void* values, Index value_count) {
    return take_csr<T>(context, offsets, columns, values, value_count, 0).csr;
}

template <class T>
int check_entries(const Context& context, RowRange range, const DeviceCsr<T>& csr) {
    return inspect_entries(context, range, csr);
}

template <class T>
Localised<T> localise(const Context& context, RowRange range, DeviceCsr<T> csr) {
    const int exponent = inspect_entries(context, range, csr);
    scale_by_power_of_two(context.device(), csr.values.data(), csr.values.size(), -exponent);
    Localised<T> result;
    context.ranks().agree([&] { result = renumber(context.device(), range, std::move(csr)); });
    result.exponent = exponent;
    return result;
}

#define INSTANTIATE(T)                                                                                            \
    template DeviceCsr<T> upload_csr(const Context&, std::span<const Index>, std::span<const Index>, const void*, \
                                     Index);                                                                      \
    template Localised<T> renumber(Device&, RowRange, DeviceCsr<T>);                                              \
    template int check_entries(const Context&, RowRange, const DeviceCsr<T>&);                                    \
    template Localised<T> localise(const Context&, RowRange, DeviceCsr<T>);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
