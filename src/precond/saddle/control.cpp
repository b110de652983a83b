// Optimal control. The primal unknowns are a state y for each multiplier λ, and controls, whose block is a mass matrix.
// Without the controls the system is [M Kᴴ; K -Q], where K is the differential operator of the state equation.
//
// With the diagonal Σ = √(Q / M) and H = K + Σ M, the preconditioner is PRESB (Axelsson, Farouq and Neytcheva, 2016):
//
//     H w = r_λ + Σ r_y,    Hᴴ λ = r_y - M w,    y = w + Σ λ.
//
// If Q is a multiple of M, its eigenvalues lie in [1/2, 1] whatever the regularisation and the mesh.
#include "linalg/distributed/make_rows.hpp"
#include "precond/saddle/control_kernels.hpp"
#include "precond/saddle/form.hpp"
#include "precond/saddle/form_kernels.hpp"
#include "precond/saddle/inverses.hpp"

namespace krylith::saddle {
namespace {

/// The matrix that takes the states out of the primal unknowns, in the order of their multipliers.
template <class T>
std::optional<DistributedCsr<T>> find_states(const Blocks<T>& blocks) {
    const Workers& workers = blocks.f.workers;
    const Device::Phase phase(workers.device(), "states");
    const RowRange primal = blocks.f.rows();
    const RowRange multipliers = blocks.b.rows();
    Buffer<double> weights = workers.allocate<double>(multipliers.count);
    workers.device().run(multipliers.count, WeighByLargest<T>{blocks.b.view(), weights.data()});
    weights = blocks.g.exchange().extended(weights.data());
    Buffer<LocalIndex> numbers = blocks.g.column_numbers();
    Buffer<Candidate> candidates = workers.allocate<Candidate>(primal.count);
    const double likely = workers.reduce(
        primal.count,
        NameCandidates<T>{blocks.f.view(), blocks.g.view(), weights.data(), numbers.data(), candidates.data()});
    // A divergence has more such unknowns than constraints.
    if (std::fabs(likely / static_cast<double>(multipliers.global) - 1) > 0.25) return {};

    candidates = blocks.b.exchange().extended(candidates.data());
    numbers = blocks.b.column_numbers();
    DistributedCsr<T> states =
        make_rows<T>(workers, blocks.b.row_partition, blocks.f.row_partition,
                     ChooseStates<T>{blocks.b.view(), candidates.data(), numbers.data(), multipliers.first});
    if (states.entries() < multipliers.global) return {};
    return states;
}

template <Scalar S>
class Control final : public Form<S> {
    using T = Wide<S>;
    using Relax = amg::Relax<S>;

public:
    Control(DistributedCsr<T> take, const Setting<Wide<S>>& setting)
        : workers_(take.workers),
          take_(std::move(take)),
          put_(transposed(take_)),
          take_states_(take_),
          put_states_(put_),
          state_cycle_(setting, &setting.constraints),
          adjoint_cycle_(setting, &setting.constraints),
          rows_(take_.rows().count),
          room_(workers_.vectors<S>(rows_, 2)),
          shifts_(workers_.allocate<S>(rows_)) {}

    void set_up(Blocks<T> blocks) override {
        const Device::Phase phase(workers_.device(), "control");
        const Buffer<double> weights = set_up_controls(blocks);
        DistributedCsr<T> m = product(take_, blocks.f, put_);
        observation_.emplace(m);
        const Buffer<double> roots = find_shifts(blocks, m, weights);
        scale_rows(m, roots.data());
        scale_columns(m, roots.data());

        DistributedCsr<T> h = sum(1, product(blocks.b, put_), 1, m);
        hermitian_ = survey_of(h).hermitian;
        const auto kind = hermitian_ ? Multigrid<S>::Kind::state : Multigrid<S>::Kind::directed;
        if (!hermitian_) adjoint_cycle_.set_up(sum(1, product(take_, blocks.g), 1, m), kind, false);
        state_cycle_.set_up(std::move(h), kind, hermitian_);
    }

    void apply(S* r_u, S* r_p, S* u, S* p) override {
        Device& device = workers_.device();
        S* const r_y = room_.column(0);
        S* const w = room_.column(1);
        take_states_(r_u, r_y);
        device.run(rows_, Weigh<S>{shifts_.data(), r_y, 1, r_p, r_p});
        state_cycle_.apply(r_p, w);
        (*observation_)(w, Relax::correction(r_y, -1));
        (hermitian_ ? state_cycle_ : adjoint_cycle_).apply(r_y, p);
        device.run(rows_, Weigh<S>{shifts_.data(), p, 1, w, w});
        if (!controls_) return put_states_(w, u);
        (*gradient_)(p, Relax::correction(r_u, -1));
        controls_->apply(r_u, u);
        put_states_(w, Relax::correction(u, 1));
    }

    [[nodiscard]] bool capturable() const override { return state_cycle_.capturable() && adjoint_cycle_.capturable(); }
    [[nodiscard]] std::string account() const override { return "optimal control"; }

private:
    /// Gives D⁻¹ for the controls, and zero for the states.
    Buffer<double> set_up_controls(const Blocks<T>& blocks) {
        const RowRange primal = blocks.f.rows();
        Buffer<double> weights = workers_.allocate<double>(primal.count);
        workers_.device().run(primal.count,
                              WeighControls{put_.view().offsets, blocks.inverse_diagonal.data(), weights.data()});
        if (primal.global == take_.rows().global) return weights;
        controls_.emplace(blocks.f, weights.data());
        const RitzRange spectrum = controls_->spectrum();
        if (!(spectrum.least > 0)) {
            throw Unsuited(
                "--precond saddle needs controls whose block is definite, and this one is not; name another "
                "preconditioner, such as lu");
        }
        controls_->fit(spectrum, mass_error);
        gradient_.emplace(blocks.g);
        return weights;
    }

    /// Keeps Σ, and gives its root.
    Buffer<double> find_shifts(const Blocks<T>& blocks, const DistributedCsr<T>& m, const Buffer<double>& weights) {
        const Buffer<double> of_columns = blocks.b.exchange().extended(weights.data());
        const Buffer<T> own = blocks.c.diagonal();
        const Buffer<T> observed = m.diagonal();
        const Buffer<double> shifts = workers_.allocate<double>(rows_);
        Buffer<double> roots = workers_.allocate<double>(rows_);
        const auto sums = workers_.reduce(
            rows_, MeasureControls<T>{blocks.b.view(), of_columns.data(), own.data(), observed.data(), shifts.data()});
        const double usual = sums.observed > 0 ? std::sqrt(sums.controls / sums.observed) : 0;
        workers_.device().run(rows_, FindShifts<T>{observed.data(), usual, shifts.data(), roots.data()});
        workers_.device().run(rows_, StoreWeights<S>{shifts.data(), 1, shifts_.data()});
        return roots;
    }

    Workers workers_;
    DistributedCsr<T> take_;
    DistributedCsr<T> put_;
    amg::Product<S> take_states_;
    amg::Product<S> put_states_;
    Multigrid<S> state_cycle_;
    Multigrid<S> adjoint_cycle_;
    Index rows_;
    Vectors<S> room_;
    Buffer<S> shifts_;
    bool hermitian_ = false;
    std::optional<amg::Product<S>> observation_;  ///< M
    std::optional<amg::Product<S>> gradient_;
    std::optional<Polynomial<S>> controls_;
};

}  // namespace

template <Scalar S>
std::unique_ptr<Form<S>> control_form(const Blocks<Wide<S>>& blocks, const Setting<Wide<S>>& setting) {
    std::optional<DistributedCsr<Wide<S>>> states = find_states(blocks);
    return states ? std::make_unique<Control<S>>(std::move(*states), setting) : nullptr;
}

#define INSTANTIATE(S) \
    template std::unique_ptr<Form<S>> control_form<S>(const Blocks<Wide<S>>&, const Setting<Wide<S>>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
