#include "linalg/dense/lu_pauses.hpp"

#include "core/stopwatch.hpp"
#include "linalg/dense/copy_kernels.hpp"
#include "linalg/dense/operator_kernels.hpp"

namespace krylith {
namespace {

/// A pause drains the device, so the steps between two should take about this long.
constexpr double seconds_between_pauses = 0.25;

/// Calls pass(first, end, staged) for a few columns at a time, with room for them in double precision on the device.
template <class T, class Pass>
void in_strips(const Context& context, MatrixView<T> on_host, const Pass& pass) {
    const Index width = ceil_divide<Index>(1 << 22, on_host.rows + 1);
    Buffer<T> staged;
    context.ranks().agree([&] { staged = Buffer<T>(context.device(), on_host.rows * width); });
    for (Index first = 0; first < on_host.columns; first += width) {
        const Index end = std::min(on_host.columns, first + width);
        pass(first, end, MatrixView<T>::packed(staged.data(), on_host.rows, end - first));
    }
    context.device().wait();
}

template <Scalar F>
bool hand_over(const Context& context, Lane& lane, const Lu<F>& lu, const DistributedView<F>& entries,
               const Context& host, const typename LuContinuity<Wide<F>>::Save& save) {
    using T = Wide<F>;
    const LargestEntry<F> largest{entries.local};
    if (!std::isfinite(context.ranks().max(evaluate(context.device(), largest.count(), largest)))) return false;
    const LuProgress progress{is_single<F>, entries.layout.rows.block, lu.panels(), lu.moves()};
    if constexpr (!is_single<F>) {
        if (lane.reaches_host_memory()) {
            save(progress, entries);
            return true;
        }
    }
    const DistributedMatrix<T> copy(host, entries.layout);
    in_strips(context, copy.local(), [&](Index first, Index end, MatrixView<T> staged) {
        lane.for_each(staged.rows, staged.columns,
                      ConvertEntries<T, F>{staged, entries.local.column_range(first, end), 1});
        lane.download(copy.local().column_range(first, end), staged);
    });
    save(progress, copy.view());
    return true;
}

}  // namespace

template <Scalar F>
DistributedMatrix<F> resumed_entries(const Context& context, Lane& lane, Index n, LuContinuity<Wide<F>>& continuity) {
    using T = Wide<F>;
    const Layout layout = Layout::on_grid(n, n, continuity.resumed->block, GridShape::squarest(context.ranks().size()));
    DistributedMatrix<T> saved = continuity.read(layout);
    if constexpr (!is_single<F>) {
        if (lane.reaches_host_memory()) return saved;
    }
    DistributedMatrix<F> entries(context, layout);
    in_strips(context, saved.local(), [&](Index first, Index end, MatrixView<T> staged) {
        lane.upload(staged, saved.local().column_range(first, end));
        lane.for_each(staged.rows, staged.columns,
                      ConvertEntries<F, T>{entries.local().column_range(first, end), staged, 1});
    });
    return entries;
}

template <Scalar F>
void factor_with_pauses(const Context& context, Lane& lane, Lu<F>& lu, const DistributedView<F>& entries,
                        LuContinuity<Wide<F>>& continuity) {
    if (const auto resumed = std::exchange(continuity.resumed, {})) lu.resume(resumed->panels, resumed->moves);
    const auto take = [&](const auto& save) { return hand_over(context, lane, lu, entries, continuity.host, save); };
    const auto work_left = [&] { return std::pow(static_cast<double>(lu.columns_left()), 3); };
    for (Index steps = lu.panels() == 0 ? 2 : 1;;) {  // the first step is a panel alone, and says little of the rate
        const double work = work_left();
        const Stopwatch watch;
        lu.advance(steps);
        context.device().wait();
        const double seconds = context.ranks().max(watch.seconds());
        if (lu.columns_left() == 0 || continuity.pause(seconds * work_left() / (work - work_left()), take)) return;
        if (seconds < seconds_between_pauses) steps *= 2;
    }
}

#define INSTANTIATE(F)                                                                                      \
    template DistributedMatrix<F> resumed_entries<F>(const Context&, Lane&, Index, LuContinuity<Wide<F>>&); \
    template void factor_with_pauses<F>(const Context&, Lane&, Lu<F>&, const DistributedView<F>&,           \
                                        LuContinuity<Wide<F>>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
