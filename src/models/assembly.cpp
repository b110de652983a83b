#include "models/assembly.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>

namespace krylith::models {
namespace {

auto order_of(const Unknown& unknown) {
    return std::tuple(unknown.place[2], unknown.place[1], unknown.place[0], unknown.component);
}

/// Which of the cells around a place is the one at the origin.
int cell_at_origin(Place place) { return parity_of({place[0] / 2, place[1] / 2, place[2] / 2}); }

}  // namespace

Assembly::Assembly(const WeakForm& form, Index cells) : form_(form), lattice_(cells, unknowns_by_parity(form.element)) {
    const double width = 1 / static_cast<double>(cells);
    const auto points = sample_shapes(form.element, width);
    for (const auto& shapes : points) add_point(shapes, width * width * width / static_cast<double>(points.size()));
}

void Assembly::add_point(const std::vector<Shape>& shapes, double weight) {
    for (const Shape& v : shapes) {
        const Place own = v.unknown.place;
        const int cell = cell_at_origin(own);
        Stencil& stencil = stencils_[parity_of(own)][v.unknown.component];
        stencil.loads[cell] += weight * form_.load(v);
        for (const Shape& u : shapes) {
            const auto terms = form_.terms(*std::min(&u, &v), *std::max(&u, &v));  // the same bits for both orders
            if (!terms) continue;
            const Place other = u.unknown.place;
            const Unknown step{{other[0] - own[0], other[1] - own[1], other[2] - own[2]}, u.unknown.component};
            auto coupling = std::ranges::find_if(
                stencil.couplings, [&](const auto& known) { return order_of(known.step) >= order_of(step); });
            if (coupling == stencil.couplings.end() || coupling->step != step)
                coupling = stencil.couplings.insert(coupling, {step});
            coupling->cells |= 1U << cell;
            for (int term = 0; term < 2; ++term) coupling->terms[cell][term] += weight * (*terms)[term];
        }
    }
}

double Assembly::entries_per_row() const {
    double entries = 0;
    double rows = 0;
    for (const auto& of_parity : stencils_) {
        for (const Stencil& stencil : of_parity) {
            entries += static_cast<double>(stencil.couplings.size());
            rows += stencil.couplings.empty() ? 0 : 1;
        }
    }
    return entries / rows;
}

unsigned Assembly::cells_at(Place place) const {
    constexpr std::array<unsigned, 3> below{0xaa, 0xcc, 0xf0};
    unsigned cells = 0xff;
    for (int axis = 0; axis < 3; ++axis) {
        if (place[axis] == 0 || place[axis] % 2 == 1) cells &= ~below[axis];
        if (place[axis] == 2 * lattice_.cells()) cells &= below[axis];
    }
    return cells;
}

auto Assembly::materials_at(Place place) const -> std::array<Material, cells_around> {
    std::array<Material, cells_around> materials{};
    for (unsigned cells = cells_at(place); cells != 0; cells &= cells - 1) {
        const int cell = std::countr_zero(cells);
        Vector3 centre{};
        for (int axis = 0; axis < 3; ++axis) {
            const Index along = place[axis] / 2 - (cell >> axis & 1);
            centre[axis] = (static_cast<double>(along) + 0.5) / static_cast<double>(lattice_.cells());
        }
        materials[cell] = form_.material(centre);
    }
    return materials;
}

template <class Visit>
void Assembly::for_each_coupling(Unknown unknown, const Visit& visit) const {
    const Place own = unknown.place;
    const Index last = 2 * lattice_.cells();
    const unsigned cells = cells_at(own);
    const bool near_wall = std::ranges::min(own) <= 2 || std::ranges::max(own) >= last - 2;
    for (const Coupling& coupling : stencils_[parity_of(own)][unknown.component].couplings) {
        const auto [step, component] = coupling.step;
        const Unknown other{{own[0] + step[0], own[1] + step[1], own[2] + step[2]}, component};
        if (!near_wall || ((coupling.cells & cells) != 0 && !form_.fixed(other, last))) visit(coupling, other);
    }
}

Index Assembly::row_length(Index row) const {
    const Unknown unknown = lattice_.unknown(row);
    if (form_.fixed(unknown, 2 * lattice_.cells())) return 1;
    Index length = 0;
    for_each_coupling(unknown, [&](const Coupling& /*coupling*/, Unknown /*other*/) { ++length; });
    return length;
}

double Assembly::write_row(Index row, Index* columns, double* values) const {
    const Unknown unknown = lattice_.unknown(row);
    if (form_.fixed(unknown, 2 * lattice_.cells())) {
        *columns = row;
        *values = form_.fixed_diagonal;
        return 0;
    }
    const auto materials = materials_at(unknown.place);  // zeros outside the cube
    for_each_coupling(unknown, [&](const Coupling& coupling, Unknown other) {
        double sum = 0;
        for (unsigned cells = coupling.cells; cells != 0; cells &= cells - 1) {
            const int cell = std::countr_zero(cells);
            const auto [first, second] = materials[cell].coefficients;
            sum += first * coupling.terms[cell][0] + second * coupling.terms[cell][1];
        }
        *columns++ = lattice_.number(other);
        *values++ = sum;
    });
    const auto& loads = stencils_[parity_of(unknown.place)][unknown.component].loads;
    double load = 0;
    for (int cell = 0; cell < cells_around; ++cell) load += materials[cell].load * loads[cell];
    return load;
}

void Assembly::assemble(CsrBlock<double>& a, DenseBlock<double>& b) const {
    const Index rows = b.rows;
    [[maybe_unused]] const bool large = rows > 10'000;
    a.offsets.resize(rows + 1);
#pragma omp parallel for schedule(static) if (large)
    for (Index row = 0; row < rows; ++row) a.offsets[row + 1] = row_length(a.first_row + row);
    std::partial_sum(a.offsets.begin(), a.offsets.end(), a.offsets.begin());
    a.columns.resize(a.entries());
    a.values.resize(a.entries());
    b.values.resize(rows);
#pragma omp parallel for schedule(static) if (large)
    for (Index row = 0; row < rows; ++row) {
        const Index start = a.offsets[row];
        b.values[row] = write_row(a.first_row + row, a.columns.data() + start, a.values.data() + start);
    }
}

}  // namespace krylith::models
