#include "linalg/sell/numeric_product.hpp"

#include <algorithm>
#include <atomic>

#include "linalg/sell/numeric_product_kernels.hpp"

namespace krylith {
namespace numeric {
namespace {

template <class T>
struct OneLane {
    static constexpr int lane = 0;
    static constexpr int count = 1;
    static constexpr int ahead = 1;
    RightRow<T>* found;
    int* slots;  ///< of the first `placed` entries of the `previous` row; there is room for as many as a table has
    mutable std::span<const LocalIndex> previous{};
    mutable int placed = 0;

    static bool any(bool yes) { return yes; }
    static void meet() {}
    static Tally tally(bool yes) { return {0, yes ? 1 : 0}; }

    /// The unknowns of a node have right rows with the same columns, whose slots are then searched for only once.
    LocalIndex add(const Table<T>& table, CsrView<T> right, const RightRow<T>* row) const {
        const T factor = row->factor;
        const std::span<const LocalIndex> columns(right.columns + row->start, row->length);
        const T* values = right.values + row->start;
        if (columns.size() > 4 && std::ranges::equal(columns, previous)) {
            for (int k = 0; k < placed; ++k) table.sums[slots[k]] += factor * values[k];
            return 0;
        }
        const auto claim = [](LocalIndex* slot, LocalIndex column) {
            return *slot == vacant ? std::exchange(*slot, column) : *slot;
        };
        LocalIndex held = 0;
        int k = 0;
        for (; k < std::ssize(columns) && columns[k] >= 0 && held != wall; ++k)
            slots[k] = table.add(columns[k], factor * values[k], held, claim);
        previous = columns;
        placed = k;
        return held;
    }
};

template <class T, class Into>
void run_on_cpu(Device& device, const Rows<T, Into>& rows, int slots) {
    std::atomic<bool> out_of_memory = false;  // no exception may leave a parallel region
    cpu::Pieces(rows.count, 256).visit({device.threads()}, [&](int /*piece*/, Index first, Index end) {
        try {
            std::vector<LocalIndex> columns(slots);
            std::vector<T> sums(slots);
            std::vector<int> places(slots);
            RightRow<T> found{};
            for (Index i = first; i < end; ++i)
                rows(OneLane<T>{&found, places.data()}, {columns.data(), sums.data(), slots}, i);
        } catch (const std::bad_alloc&) {
            out_of_memory = true;
        }
    });
    if (out_of_memory) throw std::bad_alloc();
}

/// Of the entries in a product with a mesh's matrix, those that its lower half makes.
constexpr double lower_share = 0.7;

double mean(Index entries, Index rows) {
    return static_cast<double>(entries) / static_cast<double>(std::max<Index>(1, rows));
}

/// False if a row does not fit. Tables suit rows of the `usual` length, and grow for those that need it.
template <class T, class Into>
bool multiply(Device& device, const LeftFactor<T>& left, const LocalCsr<T>& right, const Into& into, double usual,
              const int* used = nullptr) {
    constexpr double slots_for_an_entry = 2.6;
    int slots = 32 * (1 + static_cast<int>(slots_for_an_entry * usual / 32));
    Buffer<LocalIndex> listed;
    for (Index count = left.stored.rows; count > 0; slots *= 4) {
        Buffer<LocalIndex> deferred(device, count);
        const Cell<Outcome> outcome(device);
        const Rows<T, Into> rows{left, right.view(), used, into, listed.data(), count, deferred.data(), outcome.data()};
        if constexpr (with_cuda) {
            if (device.queue() != nullptr)
                run_on_gpu(device, rows, slots,
                           (used != nullptr ? lower_share : 1) * mean(right.values.size(), right.rows()));
        }
        if (device.queue() == nullptr) run_on_cpu(device, rows, slots);
        const Outcome found = outcome.get();
        if (found.misfits > 0) return false;
        count = found.deferred;
        listed = std::move(deferred);
    }
    return true;
}

/// With a copy of the offsets, and unset entries.
template <class T>
LocalCsr<T> room_for(Device& device, const Buffer<Index>& offsets) {
    Index entries = 0;
    device.download(&entries, offsets.data() + offsets.size() - 1, sizeof entries);
    LocalCsr<T> csr{{device, offsets.size()}, {device, entries}, {device, entries}};
    csr.offsets.copy_from(offsets.data());
    return csr;
}

}  // namespace
}  // namespace numeric

template <class T>
LocalCsr<T> multiply_again(Device& device, const LeftFactor<T>& left, const LocalCsr<T>& right,
                           Buffer<Index>& offsets) {
    const Index rows = left.stored.rows;
    LocalCsr<T> product;
    const auto fill = [&] {
        product = numeric::room_for<T>(device, offsets);
        return numeric::multiply(device, left, right, numeric::IntoRows<T>{nullptr, product.view()},
                                 numeric::mean(product.values.size(), rows));
    };
    if (offsets.size() != rows + 1 || !fill()) {
        product = {};
        offsets = Buffer<Index>(device, rows + 1);
        // On a mesh, a row of the product is about three times as long as a right one.
        numeric::multiply(device, left, right, numeric::IntoRows<T>{offsets.data(), {}},
                          3 * numeric::mean(right.values.size(), right.rows()));
        device.scan(offsets.data(), rows);
        fill();
    }
    return product;
}

template <class T>
std::optional<Buffer<T>> multiply_into(Device& device, const LeftFactor<T>& left, const LocalCsr<T>& right,
                                       const SellPattern& pattern, const LocalIndex* numbers) {
    auto values = Buffer<T>::zeros(device, pattern.value_count);
    const numeric::IntoSlices<T> into{pattern.stored_rows(), pattern.owned_columns, numbers, values.data()};
    if (!numeric::multiply(device, left, right, into, numeric::mean(pattern.value_count, pattern.rows))) return {};
    return values;
}

template <class T>
std::optional<Buffer<T>> multiply_hermitian(Device& device, const LeftFactor<T>& r, LeftFactor<T> a,
                                            const LocalCsr<T>& p, const Buffer<Index>& offsets,
                                            const SellPattern& pattern) {
    using namespace numeric;
    const Index rows = a.stored.rows;
    if (offsets.size() != rows + 1) return {};
    LocalCsr<T> half = room_for<T>(device, offsets);
    if (half.values.size() > most_right_entries) return {};
    const Buffer<int> used(device, rows);
    a.lower = true;
    if (!multiply(device, a, p, IntoRows<T>{nullptr, half.view(), used.data()},
                  lower_share * mean(half.values.size(), rows)))
        return {};

    auto values = Buffer<T>::zeros(device, pattern.value_count);
    const IntoSlices<T> into{pattern.stored_rows(), pattern.owned_columns, nullptr, values.data()};
    if (!multiply(device, r, half, into, lower_share * mean(pattern.value_count, pattern.rows), used.data())) return {};
    RowLanes lanes(device);
    if (constexpr Index enough_threads = 200'000; pattern.rows > enough_threads) lanes.shift = 0;
    if (evaluate(device, pattern.rows * lanes.count(), AddAdjoint<T>{lanes, into}) > 0) return {};
    return values;
}

#define INSTANTIATE(T)                                                                                               \
    template std::optional<Buffer<T>> multiply_hermitian(                                                            \
        Device&, const LeftFactor<T>&, LeftFactor<T>, const LocalCsr<T>&, const Buffer<Index>&, const SellPattern&); \
    template LocalCsr<T> multiply_again(Device&, const LeftFactor<T>&, const LocalCsr<T>&, Buffer<Index>&);          \
    template std::optional<Buffer<T>> multiply_into(Device&, const LeftFactor<T>&, const LocalCsr<T>&,               \
                                                    const SellPattern&, const LocalIndex*);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
