#include "krylov/methods.hpp"

#include "precond/amg/cycle_kernels.hpp"
#include "precond/jacobi.hpp"
#include "support/systems.hpp"

namespace krylith::test {
namespace {

/// A diagonal preconditioner that runs on the host and, if told to, is another one at each call.
template <class S>
class HostPreconditioner final : public Operator<S> {
public:
    HostPreconditioner(const Matrix<double>& a, bool varies) : Operator<S>(a.context(), a.range()), varies_(varies) {}

    [[nodiscard]] bool capturable() const override { return false; }

    void apply(const S* x, S* y) override {
        std::vector<S> entries(this->rows());
        context().device().download(entries.data(), x, entries.size() * sizeof(S));
        calls_ += varies_ ? 1 : 0;
        for (Index i = 0; i < this->rows(); ++i)
            entries[i] *= static_cast<S>(1 + 0.2 * noise(calls_, this->range().first + i));
        context().device().upload(y, entries.data(), entries.size() * sizeof(S));
    }

private:
    bool varies_;
    std::uint64_t calls_ = 0;
};

/// The identity, as a kernel that a method can skip. It counts the calls that have run.
template <class S>
class CountingIdentity final : public Operator<S> {
public:
    explicit CountingIdentity(const Matrix<double>& a) : Operator<S>(a.context(), a.range()) {}

    void apply(const S* x, S* y) override {
        context().device().run(this->rows(), amg::AddDamped<S>{nullptr, x, 1, y});
        context().device().run(1, amg::AddDamped<double>{calls_.data(), one_.data(), 1, calls_.data()});
    }
    [[nodiscard]] double calls() const { return calls_.get(); }

private:
    Cell<double> calls_{context().device()};
    Buffer<double> one_{context().device(), std::vector{1.0}};
};

class Methods : public testing::Test {
protected:
    template <class S>
    Problem<S> problem(Operator<S>* preconditioner = nullptr) {
        return {system.matrix(), b.data(), x.data(), preconditioner != nullptr ? nullptr : scaling.data(),
                preconditioner};
    }

    /// Runs from zero until the method stops, and returns its iterations.
    Index run(Method& method, Index batch) {
        x.zero();
        for (method.start({1e-7, 0, 100}); method.state().stop == running;) method.advance(batch);
        EXPECT_EQ(method.state().stop, converged);
        const auto in_own_units = a.times(std::ldexp(1.0, -system.matrix().exponent()));
        EXPECT_LE(in_own_units.relative_residual(whole_b, joined(x.download())), 1e-7);
        return method.state().iterations();
    }

    TestMatrix<double> a = TestMatrix<double>::grid(12, 12, 0);
    System<double> system = a.on_device();
    std::vector<double> whole_b = random_vector<double>(a.size(), 1);
    Buffer<double> b{context().device(), local_part(whole_b)};
    Buffer<double> x{context().device(), b.size()};
    Buffer<double> scaling = jacobi(system.matrix());
    Spectrum spectrum;
};

TEST_F(Methods, CountsAndIteratesDoNotDependOnTheBatchesAndNothingIsAllocated) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    for (const auto& method : {make_cg(problem<double>()), make_bicgstab(problem<double>()),
                               make_gmres(problem<double>(), 6, {BasisKind::dcgs2}, spectrum)}) {
        const Index allocations = context().device().allocations();
        const Index iterations = run(*method, 1);
        const std::vector<double> first = x.download();
        for (int again = 0; again < 2; ++again) {
            EXPECT_EQ(run(*method, 50), iterations);
            EXPECT_EQ(x.download(), first);
        }
        EXPECT_EQ(context().device().allocations(), allocations);
    }
}

TEST_F(Methods, EachSendsTheMessagesItPromises) {
    const auto messages_of_three_steps = [&](const std::unique_ptr<Method>& method) {
        x.zero();
        method->start({0, 0, 100});
        const MessageCounts before = context().collectives().counts();
        method->advance(3);
        const MessageCounts sent = context().collectives().counts() - before;
        return std::pair{sent.reductions, sent.halo_exchanges};
    };
    using Counts = std::pair<Index, Index>;
    EXPECT_EQ(messages_of_three_steps(make_cg(problem<double>())), Counts(6, 3));
    EXPECT_EQ(messages_of_three_steps(make_pipelined_cg(problem<double>())), Counts(3, 3));
    EXPECT_EQ(messages_of_three_steps(make_bicgstab(problem<double>())), Counts(9, 6));
}

TEST_F(Methods, ARecurrenceIsNotFollowedFarBelowItsRounding) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    for (const auto& method :
         {make_cg(problem<double>()), make_minres(problem<double>()), make_bicgstab(problem<double>())}) {
        x.zero();
        for (method->start({0, 0, 1000}); method->state().stop == running;) method->advance(4);
        EXPECT_LE(method->state().iterations(), 32);
    }
}

TEST_F(Methods, APreconditionerNeedBeNeitherDiagonalNorCapturable) {
    HostPreconditioner<double> preconditioner(system.matrix(), false);
    EXPECT_LE(run(*make_cg(problem(&preconditioner)), 4), 20);
    EXPECT_LE(run(*make_bicgstab(problem(&preconditioner)), 4), 12);
}

TEST_F(Methods, CgPreconditionsNeitherAReplacedResidualNorOnOneRankTheLast) {
    CountingIdentity<float> identity(system.matrix());
    const Index steps = run(*make_cg(problem(&identity)), 4);
    EXPECT_EQ(identity.calls(), world().size() > 1 ? steps + 1 : steps);
}

// On one GPU the first are resident: in one block or many, and on diagonals, columns and runs.
TEST(ResidentSteps, GiveTheIteratesOfSeparateKernels) {
    using Real = TestMatrix<double>;
    for (const Real& a : {Real::grid(9, 0, 0), Real::grid(181, 0.01, 0), Real::solid(3001)}) {
        const System<double> system = a.on_device();
        const Buffer<double> b(context().device(), local_part(random_vector<double>(a.size(), 1)));
        CountingIdentity<double> identity(system.matrix());
        for (const auto make : {make_cg<double>, make_bicgstab<double>}) {
            const auto iterate = [&](Operator<double>* preconditioner) {
                const auto x = Buffer<double>::zeros(context().device(), b.size());
                const auto method = make({system.matrix(), b.data(), x.data(), nullptr, preconditioner});
                for (method->start({0, 0, 7}); method->state().stop == running;) method->advance(4);
                EXPECT_EQ(method->state().iterations(), 7);
                return joined(x.download());
            };
            EXPECT_LE(relative_difference(iterate(nullptr), iterate(&identity)), 1e-10);
        }
    }
}

TEST_F(Methods, FlexibleGmresBearsAPreconditionerThatVaries) {
    if (messages_are_slow()) GTEST_SKIP() << "too slow on ranks that take turns on a GPU";
    HostPreconditioner<double> wide(system.matrix(), true);
    HostPreconditioner<float> narrow(system.matrix(), true);
    for (const BasisKind kind :
         {BasisKind::mgs, BasisKind::cgs2, BasisKind::dcgs2, BasisKind::sstep, BasisKind::incomplete}) {
        EXPECT_LE(run(*make_gmres(problem(&wide), 9, {kind, 3}, spectrum), 4), 25);
        EXPECT_LE(run(*make_gmres(problem(&narrow), 9, {kind, 3}, spectrum), 4), 25);
    }
}

TEST(NewtonShifts, AreInLejaOrderWithConjugatesTogether) {
    // Eigenvalues 5, 1 ± 2i and 4; the subdiagonal is too small to move them.
    const double tiny = 1e-14;
    std::vector<double> h{5, tiny, 0, 0, 0, 0, 1, -2, 0, 0, 0, 2, 1, tiny, 0, 0, 0, 0, 4, tiny};
    const Spectrum found = estimate_spectrum(Block<double>{h.data(), 5, 4, 5});
    EXPECT_LE(relative_difference<ComplexDouble>(found.ritz_values, {{5, 0}, {1, 2}, {1, -2}, {4, 0}}), 1e-6);
    const auto steps = newton_recurrence<double>(found, 3);
    EXPECT_EQ(steps[1].coupling, 0);
    EXPECT_NEAR(steps[2].coupling * found.growth, 4, 1e-6);
}

}  // namespace
}  // namespace krylith::test
