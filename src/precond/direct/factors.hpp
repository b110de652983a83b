#pragma once

// The factors that one library makes of a matrix which a rank holds whole, on its device.

#include <krylith/error.hpp>
#include <memory>
#include <optional>

#include "linalg/csr/local_csr.hpp"
#include "linalg/dissection/dissection.hpp"

namespace krylith {

/// One way to factor.
struct FactorSpec {
    enum class Library { cudss, mumps };
    enum class Form { cholesky, symmetric, hermitian, general };

    Library library;
    Form form;
    bool together = false;   ///< all ranks work on the matrix of rank 0; otherwise each on its own, which may be empty
    bool dissected = false;  ///< it takes our ordering, and so makes no matching
    bool single = false;
    bool careful = false;  ///< it gives up speed for large pivots
    bool counted = false;  ///< it serves an eigensolver, which needs a full count of the negative pivots

    [[nodiscard]] bool keeps_half() const { return form != Form::general; }
    /// Collective. A size of the matrix that this rank works on, given that of the one which it holds.
    [[nodiscard]] Index of_matrix(const Communicator& ranks, Index held) const {
        return together ? ranks.max(held) : held;
    }
};

/// Thrown on every rank before the arithmetic begins.
class FactorsTooLarge : public MachineError {
public:
    explicit FactorsTooLarge(const std::string& message) : MachineError(message, true) {}
};

/// Making one is the analysis of a pattern, which has its whole diagonal and must outlive it. All calls are collective
/// over the context, but the destructor waits for nobody.
template <Scalar T>
class Factors {
public:
    virtual ~Factors() = default;

    /// As the analysis foresees them, for the matrix that this rank works on.
    [[nodiscard]] virtual double entries() const = 0;
    [[nodiscard]] virtual double multiply_adds() const = 0;

    /// For values on the same pattern. False on every rank if that broke down on any.
    virtual bool factor(const LocalCsr<T>& a) = 0;
    /// Whether pivots were zero, and their unknowns are left out.
    [[nodiscard]] virtual bool singular() const { return false; }
    /// Whether symmetric factors are known to show that the matrix is not definite.
    [[nodiscard]] virtual bool has_negative_pivots() const { return false; }
    /// How many pivots of Hermitian factors are negative, if the spec is `counted` and the library tells. It is enough
    /// that the rank which holds the matrix knows.
    [[nodiscard]] virtual std::optional<Index> negative_pivots() const = 0;
    /// Whether they were too large for the GPUs that work with them.
    [[nodiscard]] virtual bool kept_on_host() const { return false; }
    /// x = A⁻¹ x or A⁻ᴴ x, for up to max_batch vectors without gaps between them.
    virtual void solve(Block<T> x, bool adjoint) = 0;
};

// Both take the `order` if the spec is `dissected`. Only a rank that holds a matrix need have it.

bool has_mumps();
template <Scalar T>
std::unique_ptr<Factors<T>> analyse_with_mumps(const Context& context, const LocalCsr<T>& a, const FactorSpec& spec,
                                               const Dissection& order);

/// Collective. Whether every rank has a GPU and finds cuDSS.
bool has_cudss(const Context& context);
template <Scalar T>
std::unique_ptr<Factors<T>> analyse_with_cudss(const Context& context, const LocalCsr<T>& a, const FactorSpec& spec,
                                               Dissection& order);

}  // namespace krylith
