#pragma once

#include "linalg/distributed/emit_kernels.hpp"
#include "precond/maxwell/real_form_kernels.hpp"

namespace krylith::maxwell {

/// An edge's row of a gradient is `weight` at its head, and the opposite at its tail. A missing end is -1.
struct Ends {
    LocalIndex head = -1;
    LocalIndex tail = -1;
    double weight = 0;

    /// `names` has one for each local column.
    KRYLITH_HD static Ends of(CsrView<double> gradient, Index edge, const LocalIndex* names) {
        Ends ends;
        for (Index k = gradient.offsets[edge]; k < gradient.offsets[edge + 1]; ++k) {
            (gradient.values[k] > 0 ? ends.head : ends.tail) = names[gradient.columns[k]];
            ends.weight = std::fabs(gradient.values[k]);
        }
        return ends;
    }
};

/// Over rows.
template <class T>
struct CountMalformedRows {
    using Sums = double;
    CsrView<T> given;

    KRYLITH_HD void operator()(Index row, Sums& count) const {
        int entries = 0;
        double sum = 0;
        double size = 0;
        for (Index k = given.offsets[row]; k < given.offsets[row + 1]; ++k) {
            if (given.values[k] == T{0}) continue;
            entries += imaginary(given.values[k]) == 0 ? 1 : 3;
            sum += real(given.values[k]);
            size += magnitude(given.values[k]);
        }
        count += entries > 2 || (entries == 2 && std::fabs(sum) > 1e-6 * size) ? 1 : 0;
    }
};

/// With entries that are exactly opposite.
template <class T>
struct GivenRows {
    CsrView<T> given;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        double value = 0;
        for (Index k = given.offsets[row]; k < given.offsets[row + 1]; ++k) {
            if (given.values[k] == T{0}) continue;
            value = value == 0 ? real(given.values[k]) : -value;
            emit(given.columns[k], value);
        }
    }
};

struct FreeRows {
    CsrView<double> gradient;
    const Index* matrix_offsets;
    const double* units;

    KRYLITH_HD void operator()(Index row, Emit<double>& emit) const {
        const double unit = units != nullptr ? units[row] : 1;
        if (unit == 0 || matrix_offsets[row + 1] - matrix_offsets[row] < 2) return;
        for (Index k = gradient.offsets[row]; k < gradient.offsets[row + 1]; ++k)
            emit(gradient.columns[k], gradient.values[k] / unit);
    }
};

struct MarkOpenEdges {
    const Index* offsets;
    Index* marks;
    KRYLITH_HD void operator()(Index edge) const { marks[edge] = offsets[edge + 1] - offsets[edge] == 1 ? 1 : 0; }
};

struct ClosedRows {
    CsrView<double> gradient;
    const LocalIndex* names;
    const LocalIndex* open_edges;  ///< their places among all such
    Index shift;                   ///< from those to the names of their new ends

    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        const Ends ends = Ends::of(gradient, edge, names);
        if (ends.weight == 0) return;
        emit(ends.head >= 0 ? ends.head : open_edges[edge] + shift, ends.weight);
        emit(ends.tail >= 0 ? ends.tail : open_edges[edge] + shift, -ends.weight);
    }
};

/// Over vertices: twice the lowest of its edges, and one more if it is that edge's head. -1 if it has none.
struct FindFirstEnds {
    CsrView<double> transposed_gradient;
    const LocalIndex* numbers;
    Index* first_ends;

    KRYLITH_HD void operator()(Index vertex) const {
        Index first = -1;
        for (Index k = transposed_gradient.offsets[vertex]; k < transposed_gradient.offsets[vertex + 1]; ++k) {
            const Index end =
                2 * Index{numbers[transposed_gradient.columns[k]]} + (transposed_gradient.values[k] > 0 ? 1 : 0);
            if (first < 0 || end < first) first = end;
        }
        first_ends[vertex] = first;
    }
};

/// Over the vertices that this rank's edges touch. The marks start as zeros.
struct MarkFirstEnds {
    const Index* first_ends;
    Index first;
    Index count;
    Index* marks;

    KRYLITH_HD void operator()(Index vertex) const {
        const Index end = first_ends[vertex] - first;
        if (end >= 0 && end < count) marks[end] = 1;
    }
};

struct EndNames {
    LocalIndex of[2];
};

/// Over vertices.
struct NameByFirstEnd {
    CsrView<double> transposed_gradient;
    const LocalIndex* numbers;
    const Index* first_ends;
    const EndNames* end_names;
    LocalIndex* names;

    KRYLITH_HD void operator()(Index vertex) const {
        names[vertex] = -1;
        for (Index k = transposed_gradient.offsets[vertex]; k < transposed_gradient.offsets[vertex + 1]; ++k) {
            const LocalIndex edge = transposed_gradient.columns[k];
            if (numbers[edge] == first_ends[vertex] / 2) names[vertex] = end_names[edge].of[first_ends[vertex] % 2];
        }
    }
};

struct FindEnds {
    CsrView<double> gradient;
    const LocalIndex* numbers;
    Ends* ends;
    KRYLITH_HD void operator()(Index edge) const { ends[edge] = Ends::of(gradient, edge, numbers); }
};

/// An edge's entries of A G, in the columns of its own ends.
struct EdgeProducts {
    double at_head;
    double at_tail;
    double diagonal;
};

struct MultiplyAtEnds {
    CsrView<double> a;
    const Ends* ends;
    EdgeProducts* products;

    KRYLITH_HD static double entry(const Ends& edge, LocalIndex vertex) {
        return vertex < 0 ? 0 : edge.head == vertex ? edge.weight : edge.tail == vertex ? -edge.weight : 0;
    }

    KRYLITH_HD void operator()(Index edge) const {
        const Ends own = ends[edge];
        EdgeProducts sums{0, 0, 0};
        for (Index k = a.offsets[edge]; k < a.offsets[edge + 1]; ++k) {
            const Ends other = ends[a.columns[k]];
            sums.at_head += a.values[k] * entry(other, own.head);
            sums.at_tail += a.values[k] * entry(other, own.tail);
            if (a.columns[k] == edge) sums.diagonal = std::fabs(a.values[k]);
        }
        products[edge] = sums;
    }
};

/// Of a vertex's column g, with D the diagonal of A.
struct Energies {
    double energy;    ///< |gᵀA g|
    double norm;      ///< gᵀD g
    double residual;  ///< the square of A g on its own edges, weighted by D⁻¹

    [[nodiscard]] KRYLITH_HD bool is_null() const { return energy <= 10 * regularisation * norm; }
    /// The residual over the energy is as small as the mass term if g has no curl, and about 1 if it has some.
    [[nodiscard]] KRYLITH_HD bool has_no_curl() const { return norm > 0 && (is_null() || residual < 0.25 * energy); }
};

/// Over vertices.
struct SumEnergies {
    CsrView<double> transposed_gradient;
    const EdgeProducts* products;
    Energies* energies;

    KRYLITH_HD void operator()(Index vertex) const {
        Energies sums{0, 0, 0};
        for (Index k = transposed_gradient.offsets[vertex]; k < transposed_gradient.offsets[vertex + 1]; ++k) {
            const double g = transposed_gradient.values[k];
            const EdgeProducts& edge = products[transposed_gradient.columns[k]];
            const double product = g > 0 ? edge.at_head : edge.at_tail;
            sums.energy += g * product;
            sums.norm += g * g * edge.diagonal;
            sums.residual += edge.diagonal > 0 ? product * product / edge.diagonal : 0;
        }
        sums.energy = std::fabs(sums.energy);
        energies[vertex] = sums;
    }
};

struct CountCurlFree {
    using Sums = double;
    const Energies* energies;
    KRYLITH_HD void operator()(Index vertex, Sums& count) const { count += energies[vertex].has_no_curl() ? 1 : 0; }
};

/// Over edges.
struct MarkUncovered {
    CsrView<double> gradient;
    const Energies* energies;
    Index* marks;

    KRYLITH_HD void operator()(Index edge) const {
        marks[edge] = 1;
        for (Index k = gradient.offsets[edge]; k < gradient.offsets[edge + 1]; ++k) {
            if (energies[gradient.columns[k]].has_no_curl()) marks[edge] = 0;
        }
    }
};

struct DivideByDiagonal {
    const double* diagonal;
    const double* x;
    double* y;
    KRYLITH_HD void operator()(Index i) const { y[i] = diagonal[i] != 0 ? x[i] / std::fabs(diagonal[i]) : 0; }
};

struct RandomOverDiagonal {
    const double* diagonal;
    Index first;
    double* x;
    KRYLITH_HD void operator()(Index i) const {
        x[i] = diagonal[i] != 0 ? std::copysign(1 / std::sqrt(std::fabs(diagonal[i])), noise(1, first + i)) : 0;
    }
};

/// The next of Chebyshev's polynomials in `centre` - `slope` D⁻¹A, times a vector, in place of the one before.
struct ChebyshevTerm {
    double centre;
    double slope;
    bool first;
    const double* diagonal;
    const double* x;
    const double* product;
    double* other;

    KRYLITH_HD void operator()(Index i) const {
        const double mapped = diagonal[i] != 0 ? centre * x[i] - slope * product[i] / std::fabs(diagonal[i]) : 0;
        other[i] = first ? mapped : 2 * mapped - other[i];
    }
};

struct SquareOverDiagonal {
    using Sums = double;
    const double* diagonal;
    const double* x;
    KRYLITH_HD void operator()(Index i, Sums& sum) const { sum += std::fabs(diagonal[i]) * x[i] * x[i]; }
};

struct MarkNotNull {
    const Energies* energies;
    Index* marks;
    KRYLITH_HD void operator()(Index vertex) const { marks[vertex] = energies[vertex].is_null() ? 0 : 1; }
};

/// Ends that are named -1 are left out.
struct RenamedRows {
    CsrView<double> gradient;
    const LocalIndex* names;

    KRYLITH_HD void operator()(Index edge, Emit<double>& emit) const {
        const Ends ends = Ends::of(gradient, edge, names);
        if (ends.head >= 0) emit(ends.head, ends.weight);
        if (ends.tail >= 0) emit(ends.tail, -ends.weight);
    }
};

}  // namespace krylith::maxwell
