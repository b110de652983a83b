#include "strategy/pencil_inverse.hpp"

#include "core/errors.hpp"
#include "linalg/scaling_kernels.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "precond/direct/gathered_solver.hpp"
#include "strategy/iterative_solve.hpp"
#include "strategy/pencil_kernels.hpp"
#include "strategy/transform_kernels.hpp"

namespace krylith {
namespace {

/// Factors in double precision, of the equilibrated matrix. Each solve takes the same steps of refinement, usually
/// none, so that it is a linear map.
template <Scalar T>
class FactoredInverse final : public PencilInverse<T> {
public:
    FactoredInverse(const Pencil<T>& pencil, std::function<bool()> stop)
        : pencil_(pencil),
          workers_(pencil.context()),
          device_(workers_.device()),
          stop_(std::move(stop)),
          scaling_(workers_.allocate<double>(pencil.a().rows())) {}

    void equilibrate(const SparseMatrix<T>& matrix, double of_a, double of_m) {
        const PairCheck<T>& check = pencil_.check();
        device_.run(scaling_.size(),
                    transform::Equilibrate{check.a_sizes(), check.m_sizes(), of_a, of_m, scaling_.data()});
        adjoint_.reset();
        matrix_ = matrix.rescaled({scaling_.data(), scaling_.data()});
    }

    /// False if that would cost more than so many steps.
    bool factor(const SolverSpec& spec, double steps, bool likely_definite) {
        const Context& context = workers_.context();
        const Communicator& ranks = workers_.ranks();
        GatheredSolver<T>::require_room_for(matrix_->range().global);
        FactorTraits traits = factor_traits<T>({.a = matrix_.get()});
        structure_ = traits.structure;
        traits.mild = false;
        FactorChoice choice = choose_factors(context, spec, traits, true);
        // Cholesky must outlast the shifts that have a few eigenvalues below them. That of MUMPS does, and counts them.
        std::erase_if(choice.in_order, [&](const FactorSpec& each) {
            return each.single || (each.form == FactorSpec::Form::cholesky &&
                                   (!likely_definite || each.library != FactorSpec::Library::mumps));
        });
        choice.may_narrow = false;
        for (FactorSpec& each : choice.in_order) each.counted = structure_.hermitian && each.keeps_half();
        const bool with_cudss = choice.in_order.front().library == FactorSpec::Library::cudss;
        const FactorSeconds seconds = likely_seconds(traits.work, ranks.size(), with_cudss);
        const bool on_gpu = !device_.works_in_host_memory();
        if (seconds.set_up() + seconds.factorisation > steps * step_seconds(traits.work, ranks.size(), on_gpu))
            return false;

        const Interruption interruption(stop_);
        solver_.emplace(*matrix_, traits.work, std::move(choice));
        ranks.agree([&] { solver_->widen_to(max_batch); });
        plan_refinement();
        return true;
    }

    bool take(typename Pencil<T>::Shifted& matrices, double of_a, double of_m) override {
        const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&matrices.system.matrix());
        if (sparse == nullptr) return false;
        equilibrate(*sparse, of_a, of_m);
        if (!keeps_symmetry(structure_, analyse(*matrix_))) return false;
        const Interruption interruption(stop_);
        solver_->take_values(*matrix_);
        if (solver_->whole().is_unpivoted() && residual() > unpivoted_residual && solver_->whole().distrust())
            solver_->take_values(*matrix_);
        plan_refinement();
        return true;
    }

    bool is_singular() override {
        return solver_->whole().findings(false).singular || !(residual() <= usable_residual);
    }
    [[nodiscard]] bool is_direct() const override { return true; }
    bool counts() override { return solver_->whole().negative_pivots().has_value(); }
    std::optional<Index> negative_eigenvalues() override { return solver_->whole().negative_eigenvalues(); }

    void solve(Block<T> x, bool adjoint) override {
        scale(x);
        if (refinements_ > 0 && spare_.block().columns == 0) spare_ = workers_.vectors<T>(x.rows, 2 * max_batch);
        if (refinements_ > 0 && adjoint && !adjoint_) adjoint_ = matrix_->adjoint();
        for (int j = 0; j < x.columns && refinements_ > 0; ++j)
            device_.copy(spare_.column(j), x.column(j), x.rows * sizeof(T));
        solver_->solve(x, x, adjoint);
        for (int step = 0; step < refinements_; ++step) {
            const Block<T> r = spare_.part(max_batch, x.columns);
            for (int j = 0; j < x.columns; ++j) {
                (adjoint ? *adjoint_ : *matrix_).apply(x.column(j), r.column(j));
                device_.run(x.rows, pencil::AddMultiple<T>{spare_.column(j), T{-1}, r.column(j), r.column(j)});
            }
            solver_->solve(r, r, adjoint);
            for (int j = 0; j < x.columns; ++j)
                device_.run(x.rows, pencil::AddMultiple<T>{x.column(j), T{1}, r.column(j), x.column(j)});
        }
        scale(x);
    }

    bool sharpen() override {
        if (std::exchange(sharpened_, true)) return false;
        plan_refinement();
        return true;
    }

    [[nodiscard]] std::string preconditioner() const override { return "lu"; }
    std::string account() override { return solver_->whole().findings(false).account; }

private:
    static constexpr double usable_residual = 1e-3;
    static constexpr double unpivoted_residual = 1e-10;  ///< beyond it, pivots are worth another analysis

    [[nodiscard]] double residual() { return solver_->whole().probe_residual(); }

    /// Each step gains as many digits as the factors have.
    void plan_refinement() {
        constexpr double enough = 1e-12;
        const double gain = std::clamp(residual(), enough, usable_residual);
        refinements_ = static_cast<int>(std::ceil(std::log(enough) / std::log(gain))) - (sharpened_ ? 0 : 1);
    }

    void scale(Block<T> x) {
        for (int j = 0; j < x.columns; ++j)
            device_.run(x.rows, ScaleEntries<T, T>{x.column(j), scaling_.data(), x.column(j)});
    }

    const Pencil<T>& pencil_;
    Workers workers_;
    Device& device_;
    std::function<bool()> stop_;
    Buffer<double> scaling_;
    std::unique_ptr<SparseMatrix<T>> matrix_;
    std::unique_ptr<Operator<T>> adjoint_;
    Structure structure_;
    std::optional<GatheredSolver<T>> solver_;
    Vectors<T> spare_;
    int refinements_ = 0;
    bool sharpened_ = false;
};

template <Scalar T>
class IterativeInverse final : public PencilInverse<T>, private SolveObserver<T> {
public:
    IterativeInverse(const Settings& settings, const EigenRequest<T>& request, typename Pencil<T>::Shifted matrices)
        : stop_(request.stop),
          settings_(linear_settings(settings)),
          aim_(std::clamp(settings.rtol / 20, finest, 1e-6)),
          exponent_(matrices.system.matrix().exponent() - matrices.exponent),
          prepared_(std::move(matrices.system), settings_, request.hints) {
        const System<T>& system = prepared_.system();
        sides_ = Workers(system.matrix().context()).vectors<T>(system.user_rows(), 2);
        settings_.rtol = aim_;
    }

    void solve(Block<T> x, bool /*adjoint*/) override {
        constexpr double useless = 1e-5;
        const System<T>& system = prepared_.system();
        Device& device = system.matrix().context().device();
        for (int j = 0; j < x.columns; ++j) {
            system.to_user_order(x.column(j), sides_.column(0));
            device.zero(sides_.column(1), system.user_rows() * sizeof(T));
            last_ = solve_iteratively<T>(prepared_, sides_.column(0), sides_.column(1), 1, this);
            ++solves_;
            iterations_ += last_.iterations;
            if (last_.reason == "stopped") throw Interrupted();
            const double reached = std::max(last_.relative_residual, last_.equilibrated_residual / 10);
            if (!last_.converged && !(reached <= useless)) throw InnerSolveFailed{last_.diagnosis};
            if (!last_.converged) settings_.rtol = std::max(settings_.rtol, 2 * reached);
            system.from_user_order(sides_.column(1), x.column(j));
            scale_by_power_of_two(device, x.column(j), x.rows, exponent_);
        }
    }

    bool sharpen() override {
        if (aim_ == finest) return false;
        settings_.rtol = aim_ = std::max(aim_ / 100, finest);
        return true;
    }

    [[nodiscard]] std::string preconditioner() const override { return solves_ > 0 ? last_.preconditioner : "none"; }
    std::string account() override {
        if (solves_ == 0) return "no inner solve had ended";
        return fmt::format("{} inner solves by {} with {} took {} iterations", solves_, last_.method,
                           last_.preconditioner, iterations_);
    }

private:
    static constexpr double finest = 1e-14;

    std::function<bool()> interruption() override { return stop_; }
    bool watch(const Status& /*status*/) override { return stop_ && stop_(); }

    std::function<bool()> stop_;
    Settings settings_;
    double aim_;
    int exponent_;  ///< from the solution in the System's units to that in the pencil's
    PreparedSystem<T> prepared_;
    Vectors<T> sides_;
    Report last_;
    Index solves_ = 0;
    Index iterations_ = 0;
};

}  // namespace

bool allows_factors(const Settings& settings) {
    if (settings.direct || (settings.preconditioner != nullptr && settings.preconditioner->exact)) return true;
    return settings.spec.word("direct") != "never" && settings.method == nullptr && settings.preconditioner == nullptr;
}

template <Scalar T>
std::unique_ptr<PencilInverse<T>> factored_inverse(const Pencil<T>& pencil, const Settings& settings,
                                                   typename Pencil<T>::Shifted& matrices, double of_a, double of_m,
                                                   bool likely_definite, double steps, std::function<bool()> stop) {
    const auto* sparse = dynamic_cast<const SparseMatrix<T>*>(&matrices.system.matrix());
    if (sparse == nullptr || !allows_factors(settings) || (!has_mumps() && !has_cudss(pencil.context())))
        return nullptr;
    const bool named = settings.direct || settings.preconditioner != nullptr;
    try {
        auto inverse = std::make_unique<FactoredInverse<T>>(pencil, std::move(stop));
        inverse->equilibrate(*sparse, of_a, of_m);
        if (inverse->factor(settings.spec, named ? HUGE_VAL : steps, likely_definite)) return inverse;
    } catch (const MachineError& error) {
        if (named || !error.on_every_rank()) throw;
    }
    return nullptr;
}

template <Scalar T>
std::unique_ptr<PencilInverse<T>> iterative_inverse(const Settings& settings, const EigenRequest<T>& request,
                                                    typename Pencil<T>::Shifted matrices) {
    return std::make_unique<IterativeInverse<T>>(settings, request, std::move(matrices));
}

#define INSTANTIATE(T)                                                                                                \
    template std::unique_ptr<PencilInverse<T>> factored_inverse(                                                      \
        const Pencil<T>&, const Settings&, Pencil<T>::Shifted&, double, double, bool, double, std::function<bool()>); \
    template std::unique_ptr<PencilInverse<T>> iterative_inverse(const Settings&, const EigenRequest<T>&,             \
                                                                 Pencil<T>::Shifted);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
