#pragma once

#include <array>
#include <string>

#include "device/matrix_view.hpp"
#include "partition/block_cyclic.hpp"

namespace krylith {

/// The Role of an operand is the number of the dimension that it lacks.
enum Dimension : int { dimension_m, dimension_n, dimension_k };
enum Role : int { operand_b, operand_a, operand_c };
inline constexpr std::array operands{operand_a, operand_b, operand_c};

inline Dimension lacking(Role operand) { return static_cast<Dimension>(operand); }

/// C = op(A) op(B), where C is m × n and the sums run over k.
struct GemmShape {
    std::array<Index, 3> lengths{};  ///< m, n and k
    Op op_a = Op::none;
    Op op_b = Op::none;

    /// From the stored shapes of A and B. Refuses shapes that do not match, giving both.
    static GemmShape of(const std::string& a_name, std::array<Index, 2> a, Op op_a, const std::string& b_name,
                        std::array<Index, 2> b, Op op_b);
    /// Refuses a matrix that cannot be added to the product.
    void require_result(const std::string& name, std::array<Index, 2> c) const;

    /// Those of the rows and of the columns, as the operand is stored.
    [[nodiscard]] std::array<Dimension, 2> dimensions(Role operand) const;
    [[nodiscard]] Index entries(Role operand) const;
    [[nodiscard]] double multiplications() const;
};

/// Who multiplies what. The ranks form a grid with an axis for each of m, n and k, and a rank multiplies its parts of
/// the three. It shares its piece of an operand with the ranks along the axis which that operand lacks: they
/// broadcast A and B among them, and sum C. So an operand stays put if that axis has one part.
struct GemmPlan {
    GemmShape shape;
    std::array<Axis, 3> axes;
    Dimension cut = dimension_k;       ///< the work goes in panels along it
    std::array<Index, 3> realigned{};  ///< each operand's entries that are not where `layout` wants them

    /// The operand that is not cut into panels.
    [[nodiscard]] Role stationary() const { return static_cast<Role>(cut); }
    /// The dimension along which the ranks that share a piece of the operand divide it.
    [[nodiscard]] Dimension divided(Role operand) const;
    [[nodiscard]] Layout layout(Role operand) const;
    [[nodiscard]] int ranks() const { return axes[0].parts() * axes[1].parts() * axes[2].parts(); }

    /// Entries sent, summed over all ranks.
    [[nodiscard]] double words(Role operand) const;
    [[nodiscard]] double words() const { return words(operand_a) + words(operand_b) + words(operand_c); }
};

/// The plan with the fewest words, for operands that can be put where it wants them. Blocks are as even as they can
/// be without being longer than `block`.
GemmPlan plan_gemm(const GemmShape& shape, int ranks, Index block);

/// The same for operands that already have their layouts, indexed by Role.
GemmPlan plan_gemm(const GemmShape& shape, const std::array<Layout, 3>& layouts, Index block);

/// The words, summed over ranks, that any classical product must send if it balances its work and starts and ends
/// with one copy of the data (Al Daas, Ballard, Grigori, Kumar and Rouse, 2022).
double least_words(const GemmShape& shape, int ranks);

}  // namespace krylith
