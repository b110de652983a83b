#pragma once

#include <optional>

#include "core/host_blocks.hpp"
#include "models/tetrahedra.hpp"

namespace krylith::models {

/// What a cell of the unit cube is made of, and what acts on it.
struct Material {
    std::array<double, 2> coefficients;  ///< of the two terms of the bilinear form
    double load;
};

/// A symmetric problem in weak form.
struct WeakForm {
    Element element;
    /// The integrands of the two terms. Nothing for functions that it never couples.
    std::optional<std::array<double, 2>> (*terms)(const Shape& u, const Shape& v);
    double (*load)(const Shape& v);
    Material (*material)(const Vector3& centre);
    /// Whether an unknown is held at zero, which only one on a wall may be. The places run from 0 to `last`.
    bool (*fixed)(Unknown unknown, Index last);
    double fixed_diagonal = 1;
};

/// Assembles any row by itself, from the up to eight cells around its place. A fixed unknown has the row and the column
/// of the identity. The matrix is symmetric to the last bit, and its rows are sorted.
class Assembly {
public:
    Assembly(const WeakForm& form, Index cells);

    [[nodiscard]] const Lattice& lattice() const { return lattice_; }
    /// Those of a mesh without walls, which has a few more.
    [[nodiscard]] double entries_per_row() const;

    /// `a` comes with its first row, and `b` with the number of rows.
    void assemble(CsrBlock<double>& a, DenseBlock<double>& b) const;

private:
    /// Cell k around a place lies below it along the axes whose bits k has.
    static constexpr int cells_around = 8;

    struct Coupling {
        Unknown step;  ///< to the other unknown, and its component
        unsigned cells = 0;
        std::array<std::array<double, 2>, cells_around> terms{};
    };
    struct Stencil {
        std::vector<Coupling> couplings;
        std::array<double, cells_around> loads{};
    };

    void add_point(const std::vector<Shape>& shapes, double weight);
    [[nodiscard]] unsigned cells_at(Place place) const;
    [[nodiscard]] std::array<Material, cells_around> materials_at(Place place) const;
    /// Calls `visit` with each coupling of a free unknown to a free one, and with that one.
    template <class Visit>
    void for_each_coupling(Unknown unknown, const Visit& visit) const;
    [[nodiscard]] Index row_length(Index row) const;
    /// Gives the row's load.
    double write_row(Index row, Index* columns, double* values) const;

    WeakForm form_;
    Lattice lattice_;
    std::array<std::array<Stencil, pressure_component + 1>, 8> stencils_;  ///< by parity and component
};

}  // namespace krylith::models
