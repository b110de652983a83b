#pragma once

#include "eigen/pair_check.hpp"
#include "solve/callbacks.hpp"
#include "solve/system.hpp"

namespace krylith {

/// The matrices of A x = λ M x, on one partition and in one order of the rows. The pencil's own matrices a and m are
/// the user's divided by powers of two. In the rows and columns that are left out as boundary conditions, m has nothing
/// and a only a diagonal, so that their eigenvalues are infinite. All that returns no plain fact is collective.
template <Scalar T>
class Pencil {
public:
    /// What is known of M. `definite` ones have a positive diagonal and a little evidence, and `semidefinite` ones also
    /// empty rows. A method may yet find either to be indefinite, or singular.
    enum class Mass { identity, definite, semidefinite, indefinite, not_hermitian };

    /// a - σ m, divided by 2^exponent as it is stored. Its System takes the same user's rows and hints as ours.
    struct Shifted {
        System<T> system;
        int exponent = 0;
    };

    explicit Pencil(System<T> system);

    /// M is on the user's rows. These refuse one of another size, or one that is zero, and then change nothing.
    void set_mass(DeviceCsr<T> rows);
    void set_mass(std::shared_ptr<Matrix<T>> matrix);  ///< an operator, or a dense one
    void clear_mass();

    /// A as it was given, and the way between the user's rows and ours.
    [[nodiscard]] const System<T>& system() const { return system_; }
    [[nodiscard]] const Context& context() const { return system_.matrix().context(); }

    [[nodiscard]] Matrix<T>& a() const { return a_ ? *a_ : system_.matrix(); }
    /// Null for the identity.
    [[nodiscard]] Matrix<T>* mass() const { return mass_.get(); }
    /// A = 2^a_exponent a and M = 2^mass_exponent m, so the user's eigenvalues are ours times 2^exponent.
    [[nodiscard]] int a_exponent() const { return system_.matrix().exponent(); }
    [[nodiscard]] int mass_exponent() const { return mass_exponent_; }
    [[nodiscard]] int exponent() const { return a_exponent() - mass_exponent_; }

    /// Of a.
    [[nodiscard]] const Structure& structure() const { return structure_; }
    [[nodiscard]] Mass mass_kind() const { return mass_kind_; }
    /// Whether both are Hermitian and M is not indefinite, so that the eigenvalues are real.
    [[nodiscard]] bool hermitian() const { return structure_.hermitian && mass_kind_ <= Mass::semidefinite; }
    /// Whether both are sparse matrices, so that a - σ m is one.
    [[nodiscard]] bool is_sparse() const;
    /// The rows of m that are not empty, which bound the number of finite eigenvalues.
    [[nodiscard]] Index rows_with_mass() const { return rows_with_mass_; }
    /// What was left out, for the report.
    [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

    /// Products with a and m for any number of vectors, and the verification of eigenpairs. It is made on first use.
    [[nodiscard]] PairCheck<T>& check() const;

    /// σ is in the pencil's units. With 0, the System shares our matrix.
    [[nodiscard]] Shifted shifted(T sigma) const;
    /// The same for m, which must be given. Its empty rows get 1 on the diagonal.
    [[nodiscard]] Shifted mass_system() const;
    /// A real a and m as a complex pencil, for a complex shift. Its exponents are its own: its user's units are this
    /// pencil's, and its user's rows are ours as they are stored.
    [[nodiscard]] Pencil<ComplexDouble> as_complex() const;

private:
    template <Scalar>
    friend class Pencil;

    void take_mass(std::shared_ptr<Matrix<T>> mass, int exponent);

    System<T> system_;
    std::shared_ptr<Matrix<T>> a_;  ///< null if it is the system's
    std::shared_ptr<Matrix<T>> mass_;
    int mass_exponent_ = 0;
    Structure given_structure_;
    Structure structure_;
    Mass mass_kind_ = Mass::identity;
    Index rows_with_mass_;
    std::vector<std::string> notes_;
    mutable std::unique_ptr<PairCheck<T>> check_;
};

template <>
Pencil<ComplexDouble> Pencil<double>::as_complex() const;

/// The settings for linear solves with a - σ m: the user's, without those that concern the eigensolver's own iteration.
Settings linear_settings(const Settings& settings);

}  // namespace krylith
