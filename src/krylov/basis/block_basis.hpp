#pragma once

#include "krylov/basis/dcgs2.hpp"

namespace krylith {

/// A basis that makes several independent vectors cheaply, then orthogonalises them as one block, with one
/// reduction for each pass. A block that turns out ill-conditioned is thrown away and taken again, shorter;
/// at one step a block, delayed Gram-Schmidt takes over.
template <Scalar S>
class BlockBasis : public DelayedGramSchmidt<S> {
public:
    bool become_safer() override;
    [[nodiscard]] std::vector<std::string> notes() const override;

protected:
    using Stage = typename Basis<S>::Stage;
    using T = Wide<S>;

    explicit BlockBasis(const BasisSetup<S>& setup);

    /// Makes vectors first + 1 to end, and writes their columns of the relation as if they were orthonormal.
    virtual void generate(int first, int end) = 0;

    std::optional<Stage> plan(int first) override;
    void enqueue(const Stage& stage) override;
    void shorten(int usable) override {
        steps_ = std::max(1, usable);
        was_cut_ = true;
    }

    int most_steps_;
    int steps_;

private:
    bool was_cut_ = false;  ///< since `become_safer` was last called
    Buffer<T> small_;
    Buffer<double> lengths_;
};

}  // namespace krylith
