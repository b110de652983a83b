#include "models/element_problems.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "models/assembly.hpp"
#include "models/grid_problems.hpp"

namespace krylith {
namespace {

using models::Element;
using models::Lattice;
using models::Material;
using models::Place;
using models::Shape;
using models::Unknown;
using models::Vector3;
using models::WeakForm;
using Terms = std::optional<std::array<double, 2>>;

/// 2 ε(u) : ε(v)
double strain_energy(const Shape& u, const Shape& v) {
    double sum = 0;
    for (int i = 0; i < 3; ++i) {
        for (int j = 0; j < 3; ++j) sum += (u.derivative[i][j] + u.derivative[j][i]) * v.derivative[i][j];
    }
    return sum;
}

double weight(const Shape& v) { return -v.value[2]; }

Vector3 from_middle(const Vector3& point) { return {point[0] - 0.5, point[1] - 0.5, point[2] - 0.5}; }

bool on_wall(Index coordinate, Index last) { return coordinate == 0 || coordinate == last; }

WeakForm solid(Element element) {
    return {.element = element,
            .terms = [](const Shape& u, const Shape& v) -> Terms {
                return std::array{strain_energy(u, v), u.divergence() * v.divergence()};
            },
            .load = weight,
            .material =
                [](const Vector3& /*centre*/) {
                    constexpr double poisson = 0.3;  // and Young's modulus is 1
                    return Material{{1 / (2 + 2 * poisson), poisson / (1 + poisson) / (1 - 2 * poisson)}, 1};
                },
            .fixed = [](Unknown unknown, Index /*last*/) { return unknown.place[0] == 0; }};
}

/// The mass matrix of a solid of unit density. Its fixed unknowns have none.
WeakForm mass_of(WeakForm form) {
    form.terms = [](const Shape& u, const Shape& v) -> Terms {
        if (u.unknown.component != v.unknown.component) return {};
        return std::array{models::dot(u.value, v.value), 0.0};
    };
    form.material = [](const Vector3& /*centre*/) { return Material{{1, 0}, 0}; };
    form.fixed_diagonal = 0;
    return form;
}

WeakForm stokes() {
    return {.element = Element::taylor_hood,
            .terms = [](const Shape& u, const Shape& v) -> Terms {
                if (std::min(u.unknown.component, v.unknown.component) == models::pressure_component) return {};
                return std::array{strain_energy(u, v), -u.pressure * v.divergence() - v.pressure * u.divergence()};
            },
            .load = weight,
            .material =
                [](const Vector3& centre) {
                    const Vector3 offset = from_middle(centre);
                    const double ball = std::exp(-models::dot(offset, offset) / (0.25 * 0.25));
                    return Material{{std::exp(std::log(100.0) * ball), 1}, ball};
                },
            .fixed =
                [](Unknown unknown, Index last) {
                    const auto [x, y, z] = unknown.place;
                    return unknown.component != models::pressure_component &&
                           (on_wall(x, last) || on_wall(y, last) || z == 0);
                }};
}

/// The coil's current is the curl of a field along z, so that it has no divergence on the mesh either.
WeakForm maxwell() {
    return {.element = Element::edge,
            .terms = [](const Shape& u, const Shape& v) -> Terms {
                return std::array{models::dot(u.curl(), v.curl()), models::dot(u.value, v.value)};
            },
            .load = [](const Shape& v) { return v.curl()[2]; },
            .material =
                [](const Vector3& centre) {
                    const auto [x, y, z] = from_middle(centre);
                    // Off the middle, so that coarse meshes have a current too.
                    const double field = std::exp(-((x - 0.05) * (x - 0.05) + y * y + z * z) / (0.3 * 0.3));
                    const bool core = std::max({std::abs(x), std::abs(y), std::abs(z)}) < 0.2;
                    return core ? Material{{0.1, 100}, field} : Material{{1, 0.01}, field};
                },
            .fixed =
                [](Unknown unknown, Index last) {
                    return std::ranges::any_of(unknown.place, [&](Index along) { return on_wall(along, last); });
                }};
}

std::optional<WeakForm> form_named(const std::string& kind) {
    if (kind == "solid") return solid(Element::linear);
    if (kind == "quadratic-solid") return solid(Element::quadratic);
    if (kind == "stokes") return stokes();
    if (kind == "maxwell") return maxwell();
    return {};
}

WeakForm checked_form(const std::string& kind, Index n) {
    check_model_size(n);
    const std::optional<WeakForm> form = form_named(kind);
    if (!form)
        refuse("there is no finite-element problem '{}'; choose solid, quadratic-solid, stokes or maxwell", kind);
    return *form;
}

Lattice vertices_of(Index cells) { return {cells, {1}}; }

/// What the coordinates belong to: each of its unknowns stands for a point.
Lattice points_of(Element element, Index cells) {
    if (element == Element::taylor_hood) return {cells, unknowns_by_parity(element)};
    return element == Element::quadratic ? Lattice(cells, {1, 1, 1, 1, 1, 1, 1, 1}) : vertices_of(cells);
}

HostArray<double> coordinates_of(const Lattice& points, const Communicator& ranks) {
    const RowPartition shares = RowPartition::even(points.size(), ranks.size());
    const Index first = shares.first(ranks.rank());
    HostArray<double> coordinates(3 * shares.count(ranks.rank()));
    for (Index point = 0; 3 * point < std::ssize(coordinates); ++point) {
        const Place place = points.unknown(first + point).place;
        for (int axis = 0; axis < 3; ++axis)
            coordinates[3 * point + axis] = static_cast<double>(place[axis]) / static_cast<double>(2 * points.cells());
    }
    return coordinates;
}

DenseBlock<Index> fields_of(const Lattice& unknowns, Index first, Index rows) {
    DenseBlock<Index> fields{unknowns.size(), first, rows, 1, HostArray<Index>(rows)};
    for (Index row = 0; row < rows; ++row)
        fields.values[row] = unknowns.unknown(first + row).component == models::pressure_component ? 1 : 0;
    return fields;
}

CsrBlock<double> gradient_of(const Lattice& edges, Index first, Index rows) {
    const Lattice vertices = vertices_of(edges.cells());
    CsrBlock<double> gradient{edges.size(),
                              vertices.size(),
                              first,
                              HostArray<Index>(rows + 1),
                              HostArray<Index>(2 * rows),
                              HostArray<double>(2 * rows)};
    for (Index row = 0; row <= rows; ++row) gradient.offsets[row] = 2 * row;
    for (Index row = 0; row < rows; ++row) {
        const auto [x, y, z] = edges.unknown(first + row).place;
        for (const Index end : {0, 1}) {
            const Index sign = 2 * end - 1;
            const Place vertex{x + sign * (x % 2), y + sign * (y % 2), z + sign * (z % 2)};
            gradient.columns[2 * row + end] = vertices.number({vertex, 0});
            gradient.values[2 * row + end] = static_cast<double>(sign);
        }
    }
    return gradient;
}

}  // namespace

bool is_element_problem(const std::string& kind) { return form_named(kind).has_value(); }

ElementCounts element_counts(const std::string& kind, Index n) {
    const models::Assembly assembly(checked_form(kind, n), n);
    const Index rows = assembly.lattice().size();
    return {rows, static_cast<Index>(assembly.entries_per_row() * static_cast<double>(rows))};
}

ElementSystem element_system(const Communicator& ranks, const std::string& kind, Index n) {
    const WeakForm form = checked_form(kind, n);
    const models::Assembly assembly(form, n);
    const Lattice& unknowns = assembly.lattice();
    const RowPartition partition = model_partition(ranks, n, unknowns.size());
    const Index first = partition.first(ranks.rank());
    const Index rows = partition.count(ranks.rank());
    ElementSystem system;
    system.a.global_rows = system.a.global_columns = unknowns.size();
    system.a.first_row = first;
    system.b = {unknowns.size(), first, rows, 1, {}};
    ranks.agree([&] {
        assembly.assemble(system.a, system.b);
        system.coordinates = coordinates_of(points_of(form.element, n), ranks);
        if (form.element == Element::taylor_hood) system.fields = fields_of(unknowns, first, rows);
        if (form.element == Element::linear) {
            DenseBlock<double> no_load = system.b;
            system.mass = CsrBlock<double>{unknowns.size(), unknowns.size(), first, {0}, {}, {}};
            models::Assembly(mass_of(form), n).assemble(*system.mass, no_load);
        }
        if (form.element == Element::edge) system.gradient = gradient_of(unknowns, first, rows);
    });
    return system;
}

}  // namespace krylith
