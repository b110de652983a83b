// Edge elements: curl curl + mass. Gradients have no curl, so no smoother on the edges reduces them, and they get a
// cycle on the vertices (Hiptmair, 1998). It is applied before and after a cycle for all other fields.
//
// All is in double precision. In the air the mass term is 1e-8 of the curl term or less, and single precision would
// round it away.

#include "core/errors.hpp"
#include "precond/amg/cycle.hpp"
#include "precond/amg/smoother.hpp"
#include "precond/maxwell/curl_recipes.hpp"
#include "precond/maxwell/gradient.hpp"
#include "precond/maxwell/real_form_kernels.hpp"
#include "precond/maxwell/recovery.hpp"

namespace krylith {
namespace maxwell {
namespace {

using amg::Relax;

/// The two cycles. They outlast new values, with their transfers.
struct Multigrids {
    std::unique_ptr<amg::Cycle<double>> nodal{};
    bool definite = false;  ///< the nodal matrix
    std::unique_ptr<amg::Cycle<double>> curls{};
    std::shared_ptr<RealCsr> gradient{};  ///< in the units of the values, for the smoother of the curls
    amg::Keeping keeping{};

    /// With waves the mass term is negative, but not on walls and in conductors. Chebyshev's polynomial needs one sign.
    amg::Cycle<double>& set_up_nodal(RealCsr a) {
        const bool was_definite =
            std::exchange(definite, a.workers.reduce(a.rows().count, CountNegative{a.diagonal().data()}) == 0);
        if (nodal && definite == was_definite && keeping.offer(*nodal, {.a = a.copy()})) return *nodal;
        nodal.reset();
        auto recipe =
            definite ? std::make_shared<amg::ChebyshevRecipe<double>>(2, 8) : std::make_shared<amg::Recipe<double>>();
        return *(nodal = amg::make_cycle<double>({.a = std::move(a)}, std::move(recipe), {.hermitian = true}));
    }

    /// `matrix` is the same as `a`, and `vertices` may have no columns.
    amg::Cycle<double>& set_up_curls(RealCsr a, SparseMatrix<double>& matrix, RealCsr its_gradient,
                                     Block<double> vertices) {
        if (gradient) {
            *gradient = std::move(its_gradient);
        } else {
            gradient = std::make_shared<RealCsr>(std::move(its_gradient));
        }
        if (curls && keeping.offer(*curls, amg::Grid<double>::over(matrix))) return *curls;
        curls.reset();
        auto recipe = vertices.columns > 0 ? nodal_fields_recipe(gradient, vertices) : coarse_edges_recipe(gradient);
        return *(curls = amg::make_cycle<double>({.a = std::move(a), .source = &matrix}, std::move(recipe),
                                                 {.hermitian = true}));
    }
};

/// x += G (GᵀA G)⁻¹ Gᵀ r, by one cycle.
class GradientCorrection {
public:
    GradientCorrection(const RealCsr& a, const RealCsr& gradient, const RealCsr& transposed_gradient,
                       Multigrids& multigrids)
        : down_(transposed_gradient),
          up_(gradient),
          nodal_(a.workers.vectors<double>(gradient.columns.range.count, 2)),
          cycle_(&multigrids.set_up_nodal(product(transposed_gradient, a, gradient))) {}

    [[nodiscard]] bool capturable() const { return cycle_->capturable(); }

    void operator()(const double* r, const Relax<double>& finish) {
        down_(r, nodal_.column(0));
        cycle_->apply(nodal_.column(0), nodal_.column(1));
        up_(nodal_.column(1), finish);
    }

private:
    amg::Product<double> down_;
    amg::Product<double> up_;
    Vectors<double> nodal_;
    amg::Cycle<double>* cycle_;
};

/// The two cycles, for a real matrix.
class Cycles {
public:
    /// It sets `multigrids` up, which must outlive it.
    Cycles(RealCsr a, RealCsr gradient, Block<double> vertices, Multigrids& multigrids)
        : device_(a.workers.device()), matrix_(a.to_matrix()), scratch_(a.workers.vectors<double>(a.rows().count, 2)) {
        a.workers.ranks().agree([&] { halo_.emplace(a.workers.context(), a.columns.halo); });
        {
            const Device::Phase phase(device_, "gradients");
            const RealCsr kept = without_null_columns(a, closed(gradient));
            if (kept.columns.range.global > 0) gradients_.emplace(a, kept, transposed(kept), multigrids);
        }
        curls_ = &multigrids.set_up_curls(std::move(a), *matrix_, std::move(gradient), vertices);
    }

    [[nodiscard]] bool capturable() const { return curls_->capturable() && (!gradients_ || gradients_->capturable()); }

    void apply(const double* b, double* x) {
        if (!gradients_) return curls_->apply(b, x);
        double* r = scratch_.column(0);
        double* step = scratch_.column(1);
        (*gradients_)(b, Relax<double>::product(x));
        residual(b, x, r);
        curls_->apply(r, step);
        device_.run(matrix_->rows(), amg::AddDamped<double>{x, step, 1, x});
        residual(b, x, r);
        (*gradients_)(r, Relax<double>::correction(x, 1));
    }

private:
    void residual(const double* b, double* x, double* r) {
        amg::LevelMatrix<double>{matrix_->local(), *halo_}.multiply({x, matrix_->rows(), 1, 0},
                                                                    Relax<double>::residual(b, r));
    }

    Device& device_;
    std::unique_ptr<SparseMatrix<double>> matrix_;
    Vectors<double> scratch_;
    std::optional<Halo<double>> halo_;
    std::optional<GradientCorrection> gradients_;
    amg::Cycle<double>* curls_ = nullptr;
};

template <Scalar T>
class Maxwell final : public Preconditioner<T> {
public:
    explicit Maxwell(const PreconditionerInput<T>& input)
        : Preconditioner<T>(input.a->context(), input.a->range()),
          workers_(input.a->context()),
          given_(input.mesh != nullptr && input.mesh->gradient) {
        Maxwell::take_scaling(input.scaling);
        RealForm form = real_form(input.sparse(), row_factors_.data());
        gradient_ = given_ ? given_gradient(*input.mesh->gradient) : recover_gradient(form.matrix, units_);
        if (given_) keep_coordinates(input.mesh->vertices.block());
        if (!set_up(std::move(form))) complain();
        parts_ = workers_.vectors<double>(this->rows(), 2 * part_count);
    }

    [[nodiscard]] bool capturable() const override { return cycles_->capturable(); }

    void take_scaling(const Scaling& scaling) override {
        units_ = scaling.columns;
        row_factors_ = {};
        if (!workers_.ranks().any(scaling.rows != scaling.columns)) return;
        row_factors_ = workers_.allocate<double>(this->rows());
        workers_.device().run(this->rows(), SymmetrisingFactors{scaling.rows, scaling.columns, row_factors_.data()});
    }

    /// No test on random vectors would notice a change in a small mass term, so coarse levels are never kept as they
    /// are.
    void keep_at_most(Kept most) override { multigrids_.keeping = {std::min(most, Kept::transfers)}; }
    [[nodiscard]] Kept kept() const override { return multigrids_.keeping.kept; }

    /// It keeps the gradient, if that still suffices.
    bool take_values(Matrix<T>& a) override {
        cycles_.reset();
        return set_up(real_form(dynamic_cast<SparseMatrix<T>&>(a), row_factors_.data()));
    }

    void apply(const T* b, T* x) override {
        Device& device = workers_.device();
        device.run(this->rows(), SplitParts<T>{b, row_factors_.data(), parts_.part(0, part_count)});
        for (int j = 0; j < part_count; ++j) cycles_->apply(parts_.column(j), parts_.column(part_count + j));
        device.run(this->rows(), JoinParts<T>{parts_.part(part_count, part_count), sign_, x});
    }

    [[nodiscard]] std::string account() const override {
        if (given_)
            return vertices_.block().columns > 0 ? "edge elements, with the given gradient and coordinates"
                                                 : "edge elements, with the given gradient";
        if (coverage_.vertices == 0) return "no gradient is needed, since the matrix is well conditioned";
        return fmt::format("edge elements, whose gradient was recovered from the matrix at {} vertices",
                           coverage_.vertices);
    }

private:
    static constexpr int part_count = is_complex<T> ? 2 : 1;

    void keep_coordinates(Block<double> given) {
        vertices_ = workers_.vectors<double>(given.rows, given.columns);
        for (int j = 0; j < given.columns; ++j)
            workers_.device().copy(vertices_.column(j), given.column(j), given.rows * sizeof(double));
    }

    /// False if the gradient does not suffice.
    bool set_up(RealForm form) {
        RealCsr gradient = fitted_to(form.matrix, *gradient_, units_);
        coverage_ = coverage_of(form.matrix, gradient);
        if (!coverage_.suffices) return false;
        sign_ = form.sign;
        cycles_.emplace(std::move(form.matrix), std::move(gradient), vertices_.block(), multigrids_);
        return true;
    }

    [[noreturn]] void complain() const {
        const Index edges = this->range().global;
        if (coverage_.indefinite) {
            throw Unsuited(
                "--precond maxwell needs a definite mass term or long waves, and this matrix has neither; use --method "
                "lu");
        }
        if (given_) {
            refuse(
                "--gradient is not a gradient of this matrix: its columns are free of curl on only {} of the {} edges; "
                "check the "
                "order, the directions and the scales of the edges, or leave it out",
                coverage_.edges, edges);
        }
        throw Unsuited(fmt::format(
            "--precond maxwell is for lowest-order edge elements, and found their gradient on only {} of the {} "
            "unknowns; give --gradient, or use another --precond",
            coverage_.edges, edges));
    }

    Workers workers_;
    bool given_;
    Buffer<double> row_factors_;  ///< that make the scaled matrix symmetric again; or none
    const double* units_ = nullptr;
    double sign_ = 1;
    std::optional<RealCsr> gradient_;  ///< in the user's units
    Vectors<double> vertices_;
    Coverage coverage_{};
    Multigrids multigrids_{.keeping = {Kept::transfers}};
    std::optional<Cycles> cycles_;
    Vectors<double> parts_;
};

AttemptCost cost(const CostInput& in) {
    const double setup = in.on_gpu ? 1500 + std::min(5e9 / (in.nonzeros + 1), 3000.0) : 600;
    return {12 + in.method, setup, 40};
}

}  // namespace
}  // namespace maxwell

const PreconditionerType& maxwell_preconditioner() {
    static const PreconditionerType type{
        .name = "maxwell",
        .prefers_gmres = true,
        .depends_on_partition = true,
        .for_one_kind = true,
        .strong = true,
        .cost = maxwell::cost,
        .factories = PreconditionerType::in_double([]<Scalar S>(const auto& in) -> std::unique_ptr<Preconditioner<S>> {
            return std::make_unique<maxwell::Maxwell<S>>(in);
        })};
    return type;
}

}  // namespace krylith
