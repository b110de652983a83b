#include "linalg/operator.hpp"

#include "linalg/vector_kernels.hpp"

namespace krylith {

template <Scalar S>
void Operator<S>::apply_and_dot(const S* x, S* y, const S* w, Overlap<Wide<S>>* sums) {
    apply(x, y);
    context_.device().run(rows(), FinishRows<S, StoreAndDot<S>>{{y, w}, y}, sums);
}

template <Scalar S>
void Operator<S>::residual(const S* b, const S* x, S* r, double* squared_norm) {
    apply(x, r);
    context_.device().run(rows(), FinishRows<S, StoreResidual<S>>{{b, r}, r}, squared_norm);
}

template <Scalar S>
void Operator<S>::apply_powers(Block<S> v, const Recurrence<Wide<S>>* steps) {
    for (int step = 0; step + 1 < v.columns; ++step) {
        apply(v.column(step), v.column(step + 1));
        context_.device().run(rows(),
                              FinishRows<S, StoreRecurrence<S>>{power_step(v, step, steps), v.column(step + 1)});
    }
}

template <Scalar S>
void Operator<S>::apply_to_each(Block<S> x, Block<S> y, double* forms) {
    for (int j = 0; j < x.columns; ++j) apply(x.column(j), y.column(j));
    pair_each(x, y, forms);
}

template <Scalar S>
void Operator<S>::pair_each(Block<S> x, Block<S> y, double* forms) {
    using Kernels = SideBySide<RealForm<S>>;
    context_.device().run(rows(), Kernels(x.columns, [&](int j) {
                              return typename Kernels::One{{x.column(j), y.column(j)}, nullptr, forms + j};
                          }));
}

#define INSTANTIATE(S) template class Operator<S>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
