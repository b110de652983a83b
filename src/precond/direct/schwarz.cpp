// Restricted additive Schwarz (Cai and Sarkis, 1999): each rank solves exactly on its rows and an overlap, and keeps
// its own part of the answer.
#include <algorithm>

#include "linalg/vector_kernels.hpp"
#include "precond/direct/direct_solver.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/direct/subdomain.hpp"
#include "precond/direct/whole_matrix.hpp"

namespace krylith {
namespace {

/// That of one of so many subdomains of a three-dimensional mesh, with its overlap.
FactorWork of_subdomain(FactorWork whole, int ranks) {
    const double share = std::min(1.0, 1.5 / ranks);
    whole.rows *= share;
    whole.nonzeros *= share;
    whole.fill = {whole.fill.entries * std::pow(share, 4.0 / 3), whole.fill.multiply_adds * share * share};
    return whole;
}

template <Scalar S>
class Schwarz final : public Preconditioner<S> {
    using T = Wide<S>;

public:
    explicit Schwarz(const PreconditionerInput<T>& input)
        : Preconditioner<S>(input.a->context(), input.a->range()), matched_(input.weak_diagonal) {
        const Context& context = this->context();
        const int ranks = context.ranks().size();
        FactorTraits traits = factor_traits(input);
        traits.work = of_subdomain(traits.work, ranks);
        if (matched_ && ranks > 1) {  // subdomains then have other equations than unknowns
            traits.structure = {.zero_diagonals = traits.structure.zero_diagonals};
            traits.work.symmetric = false;
        }
        structure_ = traits.structure;
        FactorChoice choice = choose_factors(context, input.spec, traits, false);
        require_hope_for(context, choice.in_order.front().library, traits.work, false);
        const LocalCsr<T> matrix = take_subdomain(input.sparse());
        solver_.emplace(context, matrix, std::move(choice));
    }

    [[nodiscard]] bool capturable() const override { return false; }

    FactorFindings findings() override {
        const bool whole = this->context().ranks().size() == 1;
        FactorFindings found = solver_->findings(whole);
        found.singular = found.singular && whole;
        return found;
    }

    bool take_values(Matrix<T>& a) override {
        if (!keeps_symmetry(structure_, analyse(a))) return false;
        const Index rows = part_.size();
        const LocalCsr<T> matrix = take_subdomain(dynamic_cast<SparseMatrix<T>&>(a));
        if (this->context().ranks().any(matrix.rows() != rows)) return false;
        solver_->take_values(matrix);
        return true;
    }

    void apply(const S* x, S* y) override {
        Device& device = this->context().device();
        if (is_skipping(device)) return;
        const std::size_t bytes = staged_.size() * sizeof(S);
        if (bytes > 0) device.download(staged_.data(), x, bytes);
        std::transform(staged_.begin(), staged_.end(), own_.begin(), [](S entry) { return widen(entry); });
        part_.upload(fetch_->gather(own_.data()));
        solver_->solve({part_.data(), part_.size(), 1, part_.size()});
        device.run(this->rows(), Convert<T, S>{part_.data() + own_start_, y});
        ++this->context().collectives().counts().halo_exchanges;
    }

private:
    LocalCsr<T> take_subdomain(const SparseMatrix<T>& a) {
        const Communicator& ranks = a.context().ranks();
        Subdomain<T> part = overlapping_subdomain(a, matched_);
        fetch_.emplace(ranks, a.distribution().partition, std::move(part.equations));
        own_start_ = std::ranges::lower_bound(part.unknowns, a.range().first) - part.unknowns.begin();
        LocalCsr<T> matrix;
        ranks.agree([&] {
            staged_.resize(a.rows());
            own_.resize(a.rows());
            part_ = Buffer<T>(a.context().device(), part.matrix.rows());
            matrix = upload_whole(a.context().device(), part.matrix);
        });
        return matrix;
    }

    bool matched_;
    Structure structure_;
    std::optional<Fetch> fetch_;
    Index own_start_ = 0;
    std::optional<DirectSolver<T>> solver_;
    std::vector<S> staged_;
    std::vector<T> own_;
    Buffer<T> part_;
};

AttemptCost cost_of_schwarz(const CostInput& in) {
    const FactorSeconds seconds = likely_seconds(of_subdomain(in.factors, in.ranks), 1, in.with_cudss);
    const double step = step_seconds(in.factors, in.ranks, in.on_gpu);
    return {in.method + seconds.solve / step, seconds.set_up() / step};
}

}  // namespace

const PreconditionerType& schwarz_preconditioner() {
    static const PreconditionerType type{
        .name = "schwarz",
        .symmetric = false,
        .single_pays = false,
        .depends_on_partition = true,
        .factored = true,
        .strong = true,
        .cost = cost_of_schwarz,
        .factories = PreconditionerType::in_either_precision(
            []<Scalar S>(const auto& in) { return std::make_unique<Schwarz<S>>(in); })};
    return type;
}

}  // namespace krylith
