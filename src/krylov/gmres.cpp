// Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right, over any Basis. A diagonal
// preconditioner is folded into the matrix. With any other it is flexible GMRES (Saad, 1993), so the
// preconditioner may vary from step to step. Each cycle starts from the true residual in double precision,
// which makes a single-precision basis a form of iterative refinement.
#include <bit>

#include "krylov/condition.hpp"
#include "krylov/gmres_kernels.hpp"
#include "krylov/methods.hpp"
#include "linalg/vector_kernels.hpp"

namespace krylith {
namespace gmres {
namespace {

/// A M⁻¹, for columns of one block. It keeps M⁻¹ of each.
template <Scalar S>
class Flexible final : public Operator<S> {
public:
    Flexible(Operator<S>& a, Operator<S>& preconditioner, Block<S> basis)
        : Operator<S>(a.context(), a.range()),
          a_(a),
          preconditioner_(preconditioner),
          basis_(basis),
          kept_(a.context().device(), basis.rows, basis.columns - 1),
          fixed_(a.context().device(), basis.rows, gains_by_replay(a) ? 2 : 0) {}

    [[nodiscard]] Block<S> kept() const { return kept_.block(); }
    [[nodiscard]] bool capturable() const override { return a_.capturable() && preconditioner_.capturable(); }

    void apply(const S* x, S* y) override {
        S* z = kept_.column(static_cast<int>((x - basis_.data) / basis_.stride));
        replays_ ? replay(x, z) : preconditioner_.apply(x, z);
        a_.apply(z, y);
    }

    /// Each step has its own columns, so none is a graph before the second cycle, which a good preconditioner never
    /// sees. Until then it may have a graph of its own, on fixed vectors. Every step must stop on the same flag.
    void allow_replay(bool allowed) {
        replays_ = allowed && fixed_.block().columns > 0 && preconditioner_.capturable();
    }

private:
    /// With more rows, the kernels take longer than their launches.
    static bool gains_by_replay(const Operator<S>& a) {
        return !a.context().device().works_in_host_memory() &&
               a.range().global < 2'000'000 * Index{a.context().ranks().size()};
    }

    void replay(const S* x, S* z) {
        Device& device = this->context().device();
        device.run(this->rows(), Convert<S, S>{x, fixed_.column(0)});
        graph_.run(this->context(), true, [this] { preconditioner_.apply(fixed_.column(0), fixed_.column(1)); });
        device.run(this->rows(), Convert<S, S>{fixed_.column(1), z});
    }

    Operator<S>& a_;
    Operator<S>& preconditioner_;
    Block<S> basis_;
    Vectors<S> kept_;
    Vectors<S> fixed_;
    GraphCache graph_;
    bool replays_ = false;
};

template <Scalar S>
class Gmres final : public Method {
    using T = Wide<S>;

public:
    Gmres(const Problem<S>& problem, int restart, const BasisSettings& settings, Spectrum& spectrum)
        : Method(problem.a.context()),
          problem_(problem),
          rows_(problem.a.rows()),
          a_(problem.a.template scaled<S>(problem.scaling)),
          v_(device_, rows_, restart + 1),
          exact_(device_, is_single<S> ? rows_ : 0),
          small_(device_, restart + 1, restart + 4),
          cycle_(device_),
          steps_are_new_(settings.kind == BasisKind::dcgs2),
          least_squares_{small_.part(4, restart), small_.column(0), small_.column(1), small_.column(2), cycle_.data()} {
        if (problem.preconditioner != nullptr) flexible_.emplace(*a_, *problem.preconditioner, v_.block());
        basis_ = make_basis<S>({flexible_ ? *flexible_ : *a_, v_.block(), settings, BasisUse::minimise, spectrum});
        basis_->follow_stages_with([this] { take_columns(); });
    }

    [[nodiscard]] std::vector<std::string> notes() const override { return basis_->notes(); }

    [[nodiscard]] double condition_estimate() const override {
        return sound_cycle_ ? std::max(condition_, condition_of_last_cycle()) : condition_;
    }

private:
    [[nodiscard]] double condition_of_last_cycle() const {
        const int n = cycle_.get().closed_columns;
        if (n == 0) return 0;
        const auto fetch = [&](Block<T> from, std::vector<T>& host) {
            host.resize(from.stride * n);
            device_.download(host.data(), from.data, host.size() * sizeof(T));
            return Block<T>{host.data(), n, n, from.stride};
        };
        std::vector<T> images;
        std::vector<T> inputs;
        return condition_of_triangles(fetch(least_squares_.triangle, images), fetch(basis_->relation().inputs, inputs),
                                      n);
    }

    void begin() override {
        basis_->connect();
        open_cycle();
    }

    void enqueue(Index steps) override {
        opening_residual_ = state().residual;
        basis_->begin(0);
        if (in_outer_graph_) {
            basis_->enqueue_all();
            return close_cycle();
        }
        if (flexible_) flexible_->allow_replay(std::exchange(steps_are_new_, false));
        for (built_ = basis_->extend(steps); built_.halt == BasisState::growing && built_.columns < basis_->size();) {
            steps = flexible_ ? steps_worth_enqueuing() : 2 * steps;
            built_ = basis_->extend(steps);
        }
        turn_.run(context_, problem_.capturable(), [this] {
            close_cycle();
            open_cycle();
        });
    }

    /// Steps past the end do nothing, but still launch a preconditioner's many kernels and send its messages. So the
    /// latest rate says how many are left, which is believed up to as many as the cycle has taken.
    [[nodiscard]] Index steps_worth_enqueuing() const {
        constexpr Index least = 2;
        const Progress now = progress_.get();
        const Index taken = now.iterations() - state().iterations();
        const Index span = std::min<Index>(8, taken - 1);
        if (span < 1) return 2 * least;
        const double rate = std::log(now.after(now.iterations() - span) / now.residual) / static_cast<double>(span);
        const double left = std::log(now.residual / now.goal.target) / rate + 1;
        return left >= 0 && left < static_cast<double>(taken) ? std::max(least, static_cast<Index>(left)) : taken;
    }

    /// v₀ = r / ‖r‖
    void open_cycle() {
        T* r = exact_.data();
        if constexpr (!is_single<S>) r = v_.column(0);
        problem_.a.residual(problem_.b, problem_.x, r, &cycle_->squared_norm);
        collectives_.sum(&cycle_->squared_norm);
        device_.run(OpenCycle<T>{least_squares_, progress_.data(), 64 * epsilon<S>});
        device_.run(rows_, Normalise<T, S>{r, v_.column(0), &cycle_->squared_norm});
    }

    void take_columns() { device_.run(TakeColumns<T>{least_squares_, basis_->relation(), progress_.data()}); }

    /// x += M⁻¹ [u₀ u₁ …] y
    void close_cycle() {
        take_columns();  // a basis that found an invariant space has frozen the call after its last stage
        T* weights = small_.column(3);
        device_.run(FindWeights<T>{least_squares_, basis_->relation(), weights, flexible_.has_value()});
        device_.run(rows_, AddCorrection<S>{problem_.x, flexible_ ? flexible_->kept() : v_.block(), weights,
                                            problem_.scaling, cycle_.data()});
    }

    void review(Progress& state) override {
        // A sound cycle gains at least half the digits that its rotations promise.
        const double promised = std::max(state.after(state.iterations()), 64 * epsilon<S> * opening_residual_);
        const bool sound = state.residual <= (1 + 1e-6) * std::sqrt(promised) * std::sqrt(opening_residual_);
        sound_cycle_ = sound || state.stop == converged;
        if (state.stop != running) return;
        // Reading ever fewer cycles keeps the cost out of sight.
        if (std::has_single_bit(++cycles_)) condition_ = condition_estimate();
        if (sound && built_.halt == BasisState::growing) basis_->learn(built_.columns);
        if (!sound && basis_->become_safer()) return;
        state.stop_if(!sound && is_single<S>, imprecise);
        state.stop_if(state.residual >= (1 - 1e-12) * opening_residual_, stagnation);
    }

    Problem<S> problem_;
    Index rows_;
    std::shared_ptr<Operator<S>> a_;
    Vectors<S> v_;
    Buffer<T> exact_;
    Vectors<T> small_;
    Cell<Cycle> cycle_;
    bool steps_are_new_;  ///< no step of the next cycle will be recorded; other bases may take one twice
    LeastSquares<T> least_squares_;
    std::optional<Flexible<S>> flexible_;
    std::unique_ptr<Basis<S>> basis_;
    GraphCache turn_;
    BasisState built_{};
    double opening_residual_ = 0;
    double condition_ = 0;
    std::uint64_t cycles_ = 0;
    bool sound_cycle_ = false;  ///< the last one, whose triangle can then be trusted
};

StepWork basis_work(const BasisSettings& basis, double m) {
    const double j = (m + 1) / 2;  // the mean number of earlier vectors
    const double s = basis.block_steps;
    const double earlier = j + (s + 1) / 2;  // the same at the end of a block, the block included
    // Each block but the last is read a second time, and written.
    const double rewritten = (m - s) / m * (earlier - s / 2) / s;
    const double block_passes = earlier / s + rewritten + (m - s) / m;
    const double block_adds = earlier + rewritten * s;
    switch (basis.kind) {
        case BasisKind::mgs:
            return {5 * j + 3, 2 * j, 3 * j + 4, j + 1};
        case BasisKind::cgs2:
            return {4 * j + 9, 4 * j, 10, 3};
        case BasisKind::dcgs2:
            return {2 * j + 4, 4 * j, 7, 1};
        case BasisKind::sstep:
            return {block_passes, block_adds, 14 / s, 1 / s};
        case BasisKind::incomplete:
            break;
    }
    return {block_passes + 2 * basis.window + 3, block_adds + 3 * basis.window, 5 + 14 / s, 1 + 1 / s};
}

StepWork work(const MethodSpec& spec, double ghost_share) {
    const double m = spec.restart;
    StepWork step = basis_work(spec.basis, m);
    if (spec.basis.matrix_powers) {
        const double s = spec.basis.block_steps;
        step.halo_exchanges = 1 / s;
        step.products += (s - 1) * ghost_share;
        step.launches += 2;
    }
    // The end of a cycle: the correction, the true residual and the first vector.
    return {step.passes + 1 + 1 / m,
            step.multiply_adds + 1,
            step.launches + 16 / m,
            step.reductions + 1 / m,
            m + 3,
            step.products,
            step.halo_exchanges + 1 / m,
            true,
            5 / m,
            1 / m};
}

}  // namespace
}  // namespace gmres

template <Scalar S>
std::unique_ptr<Method> make_gmres(const Problem<S>& problem, int restart, const BasisSettings& basis,
                                   Spectrum& spectrum) {
    return std::make_unique<gmres::Gmres<S>>(problem, restart, basis, spectrum);
}

const MethodType& gmres_method() {
    static const MethodType type{.name = "gmres",
                                 .single = MethodType::Single::where_it_pays,
                                 .restarted = true,
                                 .relative_cost = 2,
                                 .work = gmres::work,
                                 .factories = MethodType::in_either_precision(
                                     [](const auto& problem, const MethodSpec& spec, Spectrum& spectrum) {
                                         return make_gmres(problem, spec.restart, spec.basis, spectrum);
                                     })};
    return type;
}

#define INSTANTIATE(S) \
    template std::unique_ptr<Method> make_gmres(const Problem<S>&, int, const BasisSettings&, Spectrum&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith
