#include "precond/amg/amg.hpp"
#include "precond/solid/nodal_cycle.hpp"

namespace krylith {
namespace {

template <Scalar S>
std::unique_ptr<Preconditioner<S>> make_solid(const PreconditionerInput<Wide<S>>& input) {
    using T = Wide<S>;
    if (input.near_null.columns > solid::widest || input.block_size > solid::widest) return make_amg<S>(input);
    const solid::NodeHints<T> hints{
        .given_rows = input.given_rows, .scaling = input.scaling, .mesh = input.mesh, .block_size = input.block_size};
    return solid::make_solid_cycle<S>(amg::Grid<T>::of(input.sparse()), {input.hermitian, input.spec}, hints,
                                      input.near_null);
}

AttemptCost cost(const CostInput& in) {
    const double setup = in.on_gpu ? 500 + std::min(2e9 / (in.nonzeros + 1), 1500.0) : 150;
    return {6 + in.method, setup, 40};
}

}  // namespace

const PreconditionerType& solid_preconditioner() {
    static const PreconditionerType type{.name = "solid",
                                         .children = {"amg.coarse"},
                                         .single_inside = true,
                                         .prefers_gmres = true,
                                         .batched = true,
                                         .coarsens = true,
                                         .depends_on_partition = true,
                                         .for_one_kind = true,
                                         .strong = true,
                                         .cost = cost,
                                         .factories = PreconditionerType::in_either_precision(
                                             []<Scalar S>(const auto& in) { return make_solid<S>(in); })};
    return type;
}

}  // namespace krylith
