// The inverse of a whole sparse matrix, as a preconditioner.
#include "precond/direct/gathered_solver.hpp"

namespace krylith {
namespace {

template <Scalar T>
class SparseInverse final : public Preconditioner<T> {
public:
    explicit SparseInverse(const PreconditionerInput<T>& input)
        : Preconditioner<T>(input.a->context(), input.a->range()) {
        GatheredSolver<T>::require_room_for(this->range().global);
        const FactorTraits traits = factor_traits(input);
        structure_ = traits.structure;
        solver_.emplace(input.sparse(), traits.work, choose_factors(this->context(), input.spec, traits, true));
    }

    [[nodiscard]] bool capturable() const override { return false; }
    FactorFindings findings() override { return solver_->whole().findings(true); }
    bool distrust() override { return solver_->whole().distrust(); }

    bool take_values(Matrix<T>& a) override {
        if (!keeps_symmetry(structure_, analyse(a))) return false;
        solver_->take_values(dynamic_cast<SparseMatrix<T>&>(a));
        return true;
    }

    void widen_to(int vectors) override { solver_->widen_to(vectors); }

    void apply(const T* x, T* y) override {
        apply_to_each({const_cast<T*>(x), this->rows(), 1, 0}, {y, this->rows(), 1, 0}, nullptr);
    }

    void apply_to_each(Block<T> x, Block<T> y, double* forms) override {
        if (is_skipping(this->context().device())) return;
        solver_->solve(x, y);
        this->pair_each(x, y, forms);
    }

private:
    Structure structure_;
    std::optional<GatheredSolver<T>> solver_;
};

AttemptCost cost_of_lu(const CostInput& in) {
    const FactorSeconds seconds = likely_seconds(in.factors, in.ranks, in.with_cudss);
    const double step = step_seconds(in.factors, in.ranks, in.on_gpu);
    return {in.method + seconds.solve / step, (seconds.set_up() + 3 * seconds.solve) / step, 2};
}

}  // namespace

// The factors have a precision of their own, and are refined in double.
const PreconditionerType& lu_preconditioner() {
    static const PreconditionerType type{.name = "lu",
                                         .options = factor_options(),
                                         .symmetric = false,
                                         .batched = true,
                                         .factored = true,
                                         .exact = true,
                                         .strong = true,
                                         .cost = cost_of_lu,
                                         .factories = PreconditionerType::in_double([]<Scalar T>(const auto& in) {
                                             return std::make_unique<SparseInverse<T>>(in);
                                         })};
    return type;
}

}  // namespace krylith
