#include "precond/direct/gathered_solver.hpp"

#include "core/errors.hpp"
#include "linalg/vector_kernels.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/direct/whole_matrix.hpp"

namespace krylith {

template <Scalar T>
void GatheredSolver<T>::require_room_for(Index rows) {
    if (rows > std::numeric_limits<LocalIndex>::max())
        throw MachineError(fmt::format("{} rows are too many to factor; use an iterative method", rows), true);
}

template <Scalar T>
GatheredSolver<T>::GatheredSolver(const SparseMatrix<T>& a, const FactorWork& work, FactorChoice choice)
    : context_(a.context()),
      partition_(a.distribution().partition),
      held_rows_(is_first() ? a.range().global : a.rows()) {
    require_hope_for(context_, choice.in_order.front().library, work, true);
    solver_.emplace(context_, gather_on_first_rank(a), std::move(choice));
    context_.ranks().agree([&] { widen_to(1); });
}

template <Scalar T>
void GatheredSolver<T>::take_values(const SparseMatrix<T>& a) {
    solver_->take_values(gather_on_first_rank(a));
}

template <Scalar T>
void GatheredSolver<T>::widen_to(int vectors) {
    if (held_.size() < vectors * held_rows_) held_ = Buffer<T>(context_.device(), vectors * held_rows_);
}

template <Scalar T>
void GatheredSolver<T>::solve(Block<T> x, Block<T> y, bool adjoint) {
    Device& device = context_.device();
    const Block<T> held{held_.data(), held_rows_, x.columns, held_rows_};
    for (int j = 0; j < x.columns; ++j) device.run(x.rows, Convert<T, T>{x.column(j), held.column(j)});
    exchange(held, true);
    solver_->solve({held.data, is_first() ? held.rows : 0, held.columns, held.stride}, adjoint);
    // Kernels that waited for the answer would hold a part of a shared GPU, all of which cuDSS counts on.
    device.wait();
    context_.ranks().barrier();
    exchange(held, false);
    for (int j = 0; j < x.columns; ++j) device.run(x.rows, Convert<T, T>{held.column(j), y.column(j)});
}

template <Scalar T>
void GatheredSolver<T>::exchange(Block<T> held, bool inwards) {
    std::vector<Message> messages;
    for (int j = 0; j < held.columns; ++j) {
        if (!is_first() && held.rows > 0) messages.push_back({0, held.column(j), held.rows * sizeof(T)});
        for (int peer = 1; is_first() && peer < partition_.ranks(); ++peer) {
            if (partition_.count(peer) > 0)
                messages.push_back({peer, held.column(j) + partition_.first(peer), partition_.count(peer) * sizeof(T)});
        }
    }
    Collectives& collectives = context_.collectives();
    inwards == is_first() ? collectives.start_halo_exchange({}, messages)
                          : collectives.start_halo_exchange(messages, {});
    collectives.finish();
}

#define INSTANTIATE(T) template class GatheredSolver<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
