#pragma once

// Condition estimates from the small matrices that the methods build anyway. They are lower bounds, of the
// preconditioned matrix in the 2-norm, and 0 where nothing is known.

#include "device/buffer.hpp"

namespace krylith {

/// Of r u⁻¹, for upper triangles in host memory with at most `band` diagonals above the main one. A `u`
/// without columns stands for the identity. Costs some tens of products with each.
template <class T>
double condition_of_triangles(Block<T> r, Block<T> u, int band);

/// The triangular factor of a Lanczos matrix, in device memory, as far as there is room for it.
struct LanczosFactor {
    static constexpr int band = 2;
    static constexpr int most_columns = 8192;

    int* columns;
    double* entries;

    /// For one thread.
    KRYLITH_HD void append(double second_above, double above, double diagonal) const {
        if (*columns == most_columns) return;
        double* column = entries + Index{band + 1} * (*columns)++;
        column[0] = second_above;
        column[1] = above;
        column[2] = diagonal;
    }

    /// CG gives the Cholesky factor, whose condition is the root of the matrix's. `coupling` carries an entry
    /// from one step to the next.
    KRYLITH_HD void append_cg_step(double alpha, double beta, double& coupling) const {
        if (alpha == 0) return;
        const double diagonal = 1 / std::sqrt(std::fabs(alpha));
        append(0, coupling, diagonal);
        coupling = std::sqrt(std::fabs(beta)) * diagonal;
    }
};

/// Owns a LanczosFactor, and remembers what earlier runs found.
class LanczosRecord {
public:
    explicit LanczosRecord(Device& device)
        : columns_(device), entries_(device, Index{LanczosFactor::band + 1} * LanczosFactor::most_columns) {}

    [[nodiscard]] LanczosFactor factor() const { return {columns_.data(), entries_.data()}; }

    /// Empties the factor. Waits.
    void restart();
    /// The largest condition that the factor has had. Waits.
    [[nodiscard]] double condition() const;

private:
    Cell<int> columns_;
    Buffer<double> entries_;
    double earlier_ = 0;
};

}  // namespace krylith
