#include "krylov/resident.hpp"
#include "linalg/sell/resident_matrix.cuh"
#include "linalg/sell/sell_matrix.hpp"

namespace krylith::cuda {
namespace {

/// By the whole block.
template <class Value>
__device__ void copy_whole(Value* to, const Value* from) {
    for (int i = threadIdx.x; i < sizeof(Value) / sizeof(int); i += resident_threads)
        reinterpret_cast<int*>(to)[i] = reinterpret_cast<const int*>(from)[i];
    __syncthreads();
}

/// An element kernel from one that takes its rows in groups.
template <class K>
struct RowByRow : K {
    template <class... Sums>
    __device__ void operator()(Index row, Sums&... sums) const {
        K::template update<1>(row, sums...);
    }
};

/// Each block has its own copy of the scalars and of the progress, and they all conclude a step alike.
template <class State>
struct Steps {
    using Scalars = std::remove_pointer_t<decltype(State::scalars)>;
    StoredRows stored;
    const double* values;
    State state;
    Progress* progress;
    Index count;

    __device__ void operator()(ResidentBlock& block) const {
        __shared__ Scalars scalars;
        __shared__ Progress own_progress;
        copy_whole(&scalars, state.scalars);
        copy_whole(&own_progress, progress);
        if (own_progress.stop != running) return;
        const ResidentMatrix a(block, stored, values);
        iterate(block, a, state, &scalars, &own_progress);
        if (blockIdx.x > 0) return;
        copy_whole(state.scalars, &scalars);
        copy_whole(progress, &own_progress);
    }

    __device__ void iterate(ResidentBlock& block, const ResidentMatrix& a, const cg::Resident& given, Scalars* scalars,
                            Progress* own_progress) const {
        using namespace cg;
        const KeptRows p = block.keep(given.p);
        const KeptRows q = block.keep(given.q);
        const KeptRows z = block.keep(given.r.stored);
        const KeptRows x = block.keep(given.x);
        const cg::Residual<double> r{z.own, block.keep(given.r.scaling).own, given.r.constant, true};
        __shared__ int columns;  // of the factor, which the other blocks take to be full
        if (threadIdx.x == 0) columns = blockIdx.x == 0 ? *given.factor.columns : LanczosFactor::most_columns;
        const Conclude<double> conclude{scalars, 1, own_progress, {&columns, given.factor.entries}, true};

        for (Index step = 0; step < count && own_progress->stop == running; ++step) {
            a.multiply(block, p, StoreAndPair<double>{q.own, p.own}, scalars->curvature);
            block.run(RowByRow<UpdateResidual<double, double>>{{r, q.own, scalars, 0}}, scalars->residual.own);
            block.run(RowByRow<UpdateDirection<double, double>>{{x.own, p.own, z.own, scalars, 0}});
            block.publish(p, [&] { conclude(Team{0, 1}); });
        }
        block.write_back(x);
        block.write_back(z);
        if (blockIdx.x == 0 && threadIdx.x == 0) *given.factor.columns = columns;
    }

    __device__ void iterate(ResidentBlock& block, const ResidentMatrix& a, const bicgstab::Resident& given,
                            Scalars* scalars, Progress* own_progress) const {
        using namespace bicgstab;
        const KeptRows r = block.keep(given.r);
        const KeptRows p = block.keep(given.p);
        const KeptRows x = block.keep(given.x);
        double* v = block.keep(given.v).own;
        double* t = block.keep(given.t).own;
        const double* shadow = block.keep(given.shadow).own;
        const double* scaling = block.keep(given.scaling).own;
        const Conclude<double> conclude{scalars, 1, own_progress, true};

        for (Index step = 0; step < count && own_progress->stop == running; ++step) {
            a.multiply(block, p, StoreAndDot<double>{v, shadow}, scalars->along);
            block.run(HalfStep<double>{r.own, v, scalars, 0});
            block.publish(r, [] {});
            a.multiply(block, r, StoreAndDot<double>{t, r.own}, scalars->across);
            block.run(FullStep<double>{x.own, r.own, p.own, r.own, scaling, t, shadow, scalars, 0}, scalars->residual);
            block.run(UpdateDirection<double>{p.own, r.own, v, scalars, 0});
            block.publish(p, [&] {
                conclude.take_sums(0);
                conclude.judge();
            });
        }
        block.write_back(x);
        block.write_back(r);
    }
};

}  // namespace

template <class State>
bool launch_steps(Queue& queue, const SellMatrix<double>& a, const State& state, Progress* progress, Index steps) {
    const SellPattern& pattern = a.pattern();
    // A lone block is spared the waits for others, which is worth a few turns of its warps.
    const bool lone = pattern.slice_count <= 2 * resident_warps && pattern.value_count <= 16'000;
    const int blocks =
        lone ? 1 : std::min({ceil_divide(pattern.slice_count, 4), queue.multiprocessors(), most_resident_blocks});
    const Index slices = ceil_divide(pattern.slice_count, blocks);
    const Index headers = slices * Index{sizeof(Slice)};
    const Index wanted = headers + slices * slice_rows * State::vectors * Index{sizeof(double)};
    return launch_resident(queue, pattern.rows, blocks, headers, wanted,
                           Steps<State>{pattern.stored_rows(), a.values(), state, progress, steps});
}

template bool launch_steps(Queue&, const SellMatrix<double>&, const cg::Resident&, Progress*, Index);
template bool launch_steps(Queue&, const SellMatrix<double>&, const bicgstab::Resident&, Progress*, Index);

}  // namespace krylith::cuda
