#include "linalg/csr_algebra.hpp"

#include <numeric>

#include "device/csr_product.hpp"
#include "linalg/csr_algebra_kernels.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace {

/// Room for rows whose lengths, and one spare element, are in `lengths`.
template <class T>
LocalCsr<T> allocate_rows(Device& device, Buffer<Index> lengths) {
    const Index entries = device.scan(lengths.data(), lengths.size() - 1);
    return {std::move(lengths), {device, entries}, {device, entries}};
}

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

}  // namespace

template <class T>
LocalCsr<T> multiply(Device& device, CsrView<T> left, Index rows, const LocalCsr<T>& right, Index columns) {
    const double length = static_cast<double>(right.values.size()) / static_cast<double>(right.rows() + 1);
    const CsrFactors<T> factors{left, right.view(), rows, columns, length};
    Buffer<Index> lengths(device, rows + 1);
    csr_product<T>(device, factors, lengths.data(), {});
    LocalCsr<T> product = allocate_rows<T>(device, std::move(lengths));
    csr_product<T>(device, factors, nullptr, product.view());
    return product;
}

template <class T>
LocalCsr<T> transpose(Device& device, const LocalCsr<T>& csr, Index first, Index count, bool conjugates) {
    auto lengths = Buffer<Index>::zeros(device, count + 1);
    device.run(csr.rows(), ListByColumn{csr.offsets.data(), csr.columns.data(), first, count, lengths.data(), nullptr});
    const Buffer<std::uint64_t> keys(device, device.scan(lengths.data(), count));
    Buffer<Index> cursors(device, count);
    cursors.copy_from(lengths.data());
    device.run(csr.rows(),
               ListByColumn{csr.offsets.data(), csr.columns.data(), first, count, cursors.data(), keys.data()});
    device.sort_segments(keys.data(), keys.size(), lengths.data(), count);
    LocalCsr<T> transposed{std::move(lengths), {device, keys.size()}, {device, keys.size()}};
    device.run(keys.size(), FillTransposed<T>{csr.view(), keys.data(), conjugates, transposed.view()});
    return transposed;
}

template <class T>
LocalCsr<T> with_ghost_rows(const Context& context, LocalCsr<T> csr, const HaloPlan& plan) {
    if (context.ranks().size() == 1) return csr;
    Device& device = context.device();
    const Buffer<LocalIndex> rows(device, plan.send_rows);
    Buffer<Index> lengths(device, rows.size() + 1);
    device.run(rows.size(), PackRows<T>{csr.view(), rows.data(), lengths.data(), {}});
    const HostArray<Index> arriving =
        context.ranks().exchange(lengths.download(rows.size()).data(), plan.send_counts, plan.receive_counts);
    const LocalCsr<T> packed = allocate_rows<T>(device, std::move(lengths));
    device.run(rows.size(), PackRows<T>{csr.view(), rows.data(), nullptr, packed.view()});

    std::vector<Index> offsets{csr.values.size()};
    for (const Index length : arriving) offsets.push_back(offsets.back() + length);
    LocalCsr<T> all{{device, csr.rows() + std::ssize(offsets)}, {device, offsets.back()}, {device, offsets.back()}};
    context.collectives().start_halo_exchange(row_messages(packed.view(), packed.offsets.download(), plan.send_counts),
                                              row_messages(all.view(), offsets, plan.receive_counts));
    device.copy(all.offsets.data(), csr.offsets.data(), csr.offsets.bytes());
    device.copy(all.columns.data(), csr.columns.data(), csr.columns.bytes());
    device.copy(all.values.data(), csr.values.data(), csr.values.bytes());
    device.upload(all.offsets.data() + csr.rows(), offsets.data(), offsets.size() * sizeof(Index));
    context.collectives().finish();
    return all;
}

template <class T>
Localised<T> with_local_columns(Device& device, const LocalCsr<T>& csr, Index rows, RowRange columns) {
    Index entries = csr.values.size();
    if (rows < csr.rows()) device.download(&entries, csr.offsets.data() + rows, sizeof entries);
    DeviceCsr<T> global{{device, rows + 1}, {device, entries}, {device, entries}};
    global.offsets.copy_from(csr.offsets.data());
    global.values.copy_from(csr.values.data());
    device.run(entries, Convert<LocalIndex, Index>{csr.columns.data(), global.columns.data()});
    return renumber(device, columns, std::move(global));
}

#define INSTANTIATE(T)                                                                    \
    template LocalCsr<T> multiply(Device&, CsrView<T>, Index, const LocalCsr<T>&, Index); \
    template LocalCsr<T> transpose(Device&, const LocalCsr<T>&, Index, Index, bool);      \
    template LocalCsr<T> with_ghost_rows(const Context&, LocalCsr<T>, const HaloPlan&);   \
    template Localised<T> with_local_columns(Device&, const LocalCsr<T>&, Index, RowRange);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
