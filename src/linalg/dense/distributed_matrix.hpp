#pragma once

#include <utility>

#include "comm/context.hpp"
#include "device/buffer.hpp"
#include "device/matrix_view.hpp"
#include "partition/block_cyclic.hpp"

namespace krylith {

/// A block-cyclic matrix whose blocks on this rank lie in someone else's memory.
template <class T>
struct DistributedView {
    Layout layout;
    MatrixView<T> local;
};

/// A block-cyclic matrix that owns its blocks. It starts unset.
template <class T>
class DistributedMatrix {
public:
    DistributedMatrix() = default;

    /// Collective.
    DistributedMatrix(const Context& context, Layout layout) : view_{std::move(layout), {}} {
        const Place place = view_.layout.places()[context.ranks().rank()];
        const Index rows = view_.layout.rows.count(place.row);
        const Index columns = view_.layout.columns.count(place.column);
        context.ranks().agree([&] { memory_ = Buffer<T>(context.device(), padded_stride(rows) * columns); });
        view_.local = {memory_.data(), rows, columns, padded_stride(rows)};
    }

    [[nodiscard]] const DistributedView<T>& view() const { return view_; }
    [[nodiscard]] const Layout& layout() const { return view_.layout; }
    [[nodiscard]] MatrixView<T> local() const { return view_.local; }

private:
    DistributedView<T> view_;
    Buffer<T> memory_;
};

}  // namespace krylith
