// The inverse of a whole sparse matrix. Rank 0 gathers the matrix and the vectors, which are small beside the factors.
#include "core/errors.hpp"
#include "linalg/vector_kernels.hpp"
#include "precond/direct/direct_solver.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/direct/whole_matrix.hpp"

namespace krylith {
namespace {

template <Scalar T>
class SparseInverse final : public Preconditioner<T> {
public:
    explicit SparseInverse(const PreconditionerInput<T>& input)
        : Preconditioner<T>(input.a->context(), input.a->range()), partition_(input.sparse().distribution().partition) {
        const Context& context = this->context();
        const Index rows = this->range().global;
        if (rows > std::numeric_limits<LocalIndex>::max())
            throw MachineError(fmt::format("{} rows are too many to factor; use an iterative method", rows), true);
        const FactorTraits traits = factor_traits(input);
        structure_ = traits.structure;
        FactorChoice choice = choose_factors(context, input.spec, traits, true);
        require_hope_for(context, choice.in_order.front().library, traits.work, true);
        solver_.emplace(context, gather_on_first_rank(input.sparse()), std::move(choice));
        context.ranks().agree([&] { widen_to(1); });
    }

    [[nodiscard]] bool capturable() const override { return false; }
    FactorFindings findings() override { return solver_->findings(true); }
    bool distrust() override { return solver_->distrust(); }

    bool take_values(Matrix<T>& a) override {
        if (!keeps_symmetry(structure_, analyse(a))) return false;
        solver_->take_values(gather_on_first_rank(dynamic_cast<SparseMatrix<T>&>(a)));
        return true;
    }

    void widen_to(int vectors) override {
        const Index size = vectors * held_rows();
        if (held_.size() < size) held_ = Buffer<T>(this->context().device(), size);
    }

    void apply(const T* x, T* y) override {
        apply_to_each({const_cast<T*>(x), this->rows(), 1, 0}, {y, this->rows(), 1, 0}, nullptr);
    }

    void apply_to_each(Block<T> x, Block<T> y, double* forms) override {
        Device& device = this->context().device();
        if (is_skipping(device)) return;
        const Block<T> held{held_.data(), held_rows(), x.columns, held_rows()};
        for (int j = 0; j < x.columns; ++j) device.run(x.rows, Convert<T, T>{x.column(j), held.column(j)});
        exchange(held, true);
        solver_->solve({held.data, is_first() ? held.rows : 0, held.columns, held.stride});
        // Kernels that waited for the answer would hold a part of a shared GPU, all of which cuDSS counts on.
        device.wait();
        this->context().ranks().barrier();
        exchange(held, false);
        for (int j = 0; j < x.columns; ++j) device.run(x.rows, Convert<T, T>{held.column(j), y.column(j)});
        this->pair_each(x, y, forms);
    }

private:
    [[nodiscard]] bool is_first() const { return this->context().ranks().rank() == 0; }
    [[nodiscard]] Index held_rows() const { return is_first() ? this->range().global : this->rows(); }

    /// Between each rank's own rows and their places on rank 0.
    void exchange(Block<T> held, bool inwards) {
        std::vector<Message> messages;
        for (int j = 0; j < held.columns; ++j) {
            if (!is_first() && held.rows > 0) messages.push_back({0, held.column(j), held.rows * sizeof(T)});
            for (int peer = 1; is_first() && peer < partition_.ranks(); ++peer) {
                if (partition_.count(peer) > 0)
                    messages.push_back(
                        {peer, held.column(j) + partition_.first(peer), partition_.count(peer) * sizeof(T)});
            }
        }
        Collectives& collectives = this->context().collectives();
        inwards == is_first() ? collectives.start_halo_exchange({}, messages)
                              : collectives.start_halo_exchange(messages, {});
        collectives.finish();
    }

    RowPartition partition_;
    Structure structure_;
    std::optional<DirectSolver<T>> solver_;
    Buffer<T> held_;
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
