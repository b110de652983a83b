#pragma once

#include "krylov/method.hpp"
#include "precond/jacobi.hpp"
#include "support/systems.hpp"

namespace krylith::test {

/// A system for running methods and preconditioners without the driver. All is in the units of the stored matrix.
template <class T>
struct Iteration {
    explicit Iteration(const TestMatrix<T>& given)
        : system(given.on_device()),
          a(given.times(std::ldexp(1.0, -system.matrix().exponent()))),
          whole_b(random_vector<T>(given.size(), 1)),
          b(context().device(), local_part(whole_b)),
          x(context().device(), b.size()),
          scaling(jacobi(system.matrix())) {}

    [[nodiscard]] SparseMatrix<T>& matrix() const { return dynamic_cast<SparseMatrix<T>&>(system.matrix()); }

    /// With Jacobi's preconditioner, unless another is given.
    template <class S = T>
    [[nodiscard]] Problem<S> problem(Operator<S>* preconditioner = nullptr) const {
        return {matrix(), b.data(), x.data(), preconditioner != nullptr ? nullptr : scaling.data(), preconditioner};
    }
    [[nodiscard]] Problem<T> unpreconditioned() const { return {matrix(), b.data(), x.data()}; }

    [[nodiscard]] double b_norm() const {
        double sum = 0;
        for (const T entry : whole_b) sum += squared(entry);
        return std::sqrt(sum);
    }
    [[nodiscard]] double residual() const { return a.relative_residual(whole_b, joined(x.download())); }

    /// Runs from zero until the method stops, and says why it did.
    int run(Method& method, double tolerance = 1e-8) {
        x.zero();
        for (method.start({tolerance * b_norm(), 0, 1000}); method.state().stop == running;) method.advance(4);
        return method.state().stop;
    }

    /// Expects convergence, and returns the iterations.
    Index solve(Method& method, double tolerance = 1e-8) {
        EXPECT_EQ(run(method, tolerance), converged);
        EXPECT_LE(residual(), 1.5 * tolerance);
        return method.state().iterations();
    }

    System<T> system;
    TestMatrix<T> a;
    std::vector<T> whole_b;
    Buffer<T> b;
    Buffer<T> x;
    Buffer<T> scaling;
};

/// The product of an operator with a whole vector.
template <class T>
std::vector<T> applied(Operator<T>& op, const std::vector<T>& whole) {
    const Buffer<T> x(context().device(), local_part(whole));
    const Buffer<T> y(context().device(), x.size());
    op.apply(x.data(), y.data());
    return joined(y.download());
}

/// xᴴy
template <class T>
T dot(const std::vector<T>& x, const std::vector<T>& y) {
    T sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += conjugate(x[i]) * y[i];
    return sum;
}

/// Expects a Hermitian operator whose form has the given sign, on a few random vectors.
template <class T>
void expect_definite(Operator<T>& op, double sign) {
    const std::vector<T> u = random_vector<T>(op.range().global, 11);
    std::vector<T> v = random_vector<T>(op.range().global, 12);
    const T form = dot(u, applied(op, v));
    EXPECT_LE(magnitude(form - dot(applied(op, u), v)), 1e-10 * magnitude(form));
    for (int power = 0; power < 3; ++power) {
        const std::vector<T> image = applied(op, v);
        EXPECT_GT(sign * real(dot(v, image)), 0);
        v = image;
    }
}

}  // namespace krylith::test
