#pragma once

#include "strategy/pencil.hpp"
#include "strategy/prepared_system.hpp"

namespace krylith {

/// The preconditioner that a solve with a - σ m would take, for blocks of vectors in the pencil's units. It goes
/// through the same attempts, but weighs their set-ups against many more steps. All that returns no plain fact is
/// collective.
template <Scalar T>
class BlockInverse {
public:
    /// For finding `count` eigenpairs. It starts as the sizes of the rows, which are positive whatever the matrix is.
    /// All arguments must outlive it.
    BlockInverse(const Pencil<T>& pencil, const Settings& settings, const Hints<T>& hints, int count);

    /// With another σ, it keeps to a preconditioner that `give_way` has led to.
    void set_up(double sigma);
    /// When so many iterations are likely to come, on `width` vectors each. True if it has taken another
    /// preconditioner.
    bool give_way(double iterations, int width);

    /// As Lobpcg::Inverse.
    void apply(Block<T> r, std::span<const double> sizes, Block<T> w);
    /// Multigrid solves its last level exactly, and so damps the smooth negative modes of a - σ m like any others. They
    /// show as negative eigenvalues of its own. This is a rough bound on how far beyond σ one lies, or 0 if none shows.
    [[nodiscard]] double hidden_depth(double sign);
    /// Gives the unknowns of rows with a huge penalty their tiny values, to which no iteration is sensitive.
    void settle_penalties(Block<T> x, std::span<const double> values) const;

    [[nodiscard]] const PreconditionerType& type() const { return *made_.type; }
    [[nodiscard]] bool is_in_single() const { return std::get<1>(made_.in_precision) != nullptr; }
    /// Why the first was chosen, and what its set-up has found. Either may be empty.
    [[nodiscard]] const std::string& choice() const { return choice_; }
    [[nodiscard]] const std::string& account() const { return account_; }

private:
    void prepare();
    /// Sets up the strategy's attempt, or a later one. Without any, it falls back on the sizes of the rows.
    void make();
    /// Whether factors would cost less than so many steps of CG with Jacobi, and are yet to be tried.
    bool factors_beat(double steps);
    /// False if no attempt with that preconditioner is to come.
    bool skip_to(const PreconditionerType& wanted);
    [[nodiscard]] double cost_of_steps(double steps) const;
    template <Scalar S>
    void apply_in(Operator<S>& inverse, Vectors<S>& room, Block<T> r, std::span<const double> sizes, Block<T> w);

    const Pencil<T>& pencil_;
    const Settings settings_;
    Hints<T> hints_;
    int count_;
    double sigma_ = 0;
    const PreconditionerType* kept_ = nullptr;  ///< which `give_way` has led to
    /// The attempt that promised most among those that gave way, and whether it has returned to that.
    std::pair<double, const PreconditionerType*> best_{HUGE_VAL, nullptr};
    bool is_last_ = false;

    std::unique_ptr<PreparedSystem<T>> prepared_;
    Traits traits_;
    typename Preconditioning<T>::Made made_;
    std::tuple<Vectors<T>, Vectors<Narrow<T>>> room_;
    std::string choice_;
    std::string account_;
};

}  // namespace krylith
