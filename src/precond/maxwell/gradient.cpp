#include "precond/maxwell/gradient.hpp"

#include "core/errors.hpp"
#include "krylov/lanczos.hpp"
#include "linalg/distributed/kernels.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/amg/product.hpp"
#include "precond/maxwell/gradient_kernels.hpp"

namespace krylith::maxwell {
namespace {

/// Of this rank's vertices.
Buffer<Energies> energies_of(const RealCsr& a, const RealCsr& gradient) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Index edges = a.rows().count;
    const Buffer<Ends> ends = workers.allocate<Ends>(edges + std::ssize(a.columns.halo.ghost_columns));
    device.run(edges, FindEnds{gradient.view(), gradient.column_numbers().data(), ends.data()});
    a.exchange().refresh(ends.data());
    const RealCsr of_vertices = transposed(gradient);
    const auto products = workers.allocate<EdgeProducts>(edges + std::ssize(of_vertices.columns.halo.ghost_columns));
    device.run(edges, MultiplyAtEnds{a.view(), ends.data(), products.data()});
    of_vertices.exchange().refresh(products.data());
    Buffer<Energies> energies = workers.allocate<Energies>(of_vertices.rows().count);
    device.run(energies.size(), SumEnergies{of_vertices.view(), products.data(), energies.data()});
    return energies;
}

/// Roughly how many eigenvalues of D⁻¹A are near zero: what a polynomial that is small on all others leaves of a random
/// vector. It is 0 only if there is no sign of any, and infinite if some are well below zero.
double slow_modes(const RealCsr& a) {
    constexpr int lanczos_steps = 40;
    constexpr double near_zero = 0.004;  // those steps get to 0.002 or less, if there is an eigenvalue
    constexpr int degree = 80;
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Index rows = a.rows().count;
    amg::Product<double> multiply(a);
    const Buffer<double> diagonal = a.diagonal();
    const Map<double> by_matrix = [&](const double* x, double* y) { multiply(x, y); };
    const Map<double> by_diagonal = [&](const double* x, double* y) {
        device.run(rows, DivideByDiagonal{diagonal.data(), x, y});
    };
    const RitzRange spectrum = lanczos(workers, a.rows(), by_matrix, by_diagonal, lanczos_steps);
    if (spectrum.least > near_zero) return 0;
    if (spectrum.least < -near_zero) return HUGE_VAL;

    const double half_width = 0.55 * spectrum.greatest;
    const double centre = 1 + near_zero / half_width;
    const Vectors<double> room = workers.vectors<double>(rows, 3);
    double* x = room.column(0);
    double* other = room.column(1);
    device.run(rows, RandomOverDiagonal{diagonal.data(), a.rows().first, x});
    for (int step = 0; step < degree; ++step) {
        multiply(x, room.column(2));
        device.run(rows, ChebyshevTerm{centre, 1 / half_width, step == 0, diagonal.data(), x, room.column(2), other});
        std::swap(x, other);
    }
    return 1 + workers.reduce(rows, SquareOverDiagonal{diagonal.data(), x}) /
                   squared(std::cosh(degree * std::acosh(centre)));
}

}  // namespace

template <class T>
RealCsr given_gradient(const DistributedCsr<T>& given) {
    const double malformed = given.workers.reduce(given.rows().count, CountMalformedRows<T>{given.view()});
    if (malformed > 0) {
        refuse(
            "--gradient has {:.0f} rows that are not those of an edge, with two real and opposite entries or, at a "
            "wall, "
            "one; give the gradient of lowest-order edge elements, or leave it out",
            malformed);
    }
    return make_rows_like<double>(given, GivenRows<T>{given.view()});
}

RealCsr fitted_to(const RealCsr& a, const RealCsr& gradient, const double* units) {
    return make_rows_like<double>(gradient, FreeRows{gradient.view(), a.view().offsets, units});
}

RealCsr in_order_of_edges(const RealCsr& gradient) {
    const Workers& workers = gradient.workers;
    Device& device = workers.device();
    const RowRange edges = gradient.rows();
    const Index vertices = gradient.columns.range.count;
    const RealCsr of_vertices = transposed(gradient);
    const Buffer<LocalIndex> numbers = of_vertices.column_numbers();
    GhostExchange exchange = gradient.exchange();
    const auto first_ends = workers.allocate<Index>(vertices + std::ssize(gradient.columns.halo.ghost_columns));
    device.run(vertices, FindFirstEnds{of_vertices.view(), numbers.data(), first_ends.data()});
    exchange.refresh(first_ends.data());
    Buffer<Index> marks = workers.zeros<Index>(2 * edges.count + 1);
    device.run(first_ends.size(), MarkFirstEnds{first_ends.data(), 2 * edges.first, 2 * edges.count, marks.data()});
    const Selection ends = Selection::of(workers, std::move(marks));
    const auto end_names = of_vertices.exchange().extended(reinterpret_cast<const EndNames*>(ends.numbers.data()));
    const Buffer<LocalIndex> names = workers.allocate<LocalIndex>(first_ends.size());
    device.run(vertices,
               NameByFirstEnd{of_vertices.view(), numbers.data(), first_ends.data(), end_names.data(), names.data()});
    exchange.refresh(names.data());
    return make_rows<double>(workers, gradient.row_partition, ends.partition,
                             RenamedRows{gradient.view(), names.data()});
}

RealCsr closed(const RealCsr& gradient) {
    const Workers& workers = gradient.workers;
    const Index edges = gradient.rows().count;
    const Index vertices = gradient.columns.range.count;
    Buffer<Index> marks = workers.allocate<Index>(edges + 1);
    workers.device().run(edges, MarkOpenEdges{gradient.view().offsets, marks.data()});
    const Selection open = Selection::of(workers, std::move(marks));
    const RowPartition all = workers.partition(vertices + open.members.size());
    const Index first = workers.own(all).first;
    const Buffer<LocalIndex> names =
        workers.allocate<LocalIndex>(vertices + std::ssize(gradient.columns.halo.ghost_columns));
    workers.device().run(vertices, distributed::CountFrom{first, names.data()});
    gradient.exchange().refresh(names.data());
    return make_rows<double>(workers, gradient.row_partition, all,
                             ClosedRows{gradient.view(), names.data(), open.numbers.data(),
                                        first + vertices - workers.own(open.partition).first});
}

Coverage coverage_of(const RealCsr& a, const RealCsr& gradient) {
    const Workers& workers = a.workers;
    const Device::Phase phase(workers.device(), "coverage");
    const Buffer<Energies> energies = gradient.exchange().extended(energies_of(a, gradient).data());
    const double vertices = workers.reduce(gradient.columns.range.count, CountCurlFree{energies.data()});
    Buffer<Index> marks = workers.allocate<Index>(a.rows().count + 1);
    workers.device().run(a.rows().count, MarkUncovered{gradient.view(), energies.data(), marks.data()});
    const Selection others = Selection::of(workers, std::move(marks));
    const Index uncovered = others.partition.global_rows();
    const double missed = uncovered > 0 ? slow_modes(block_of(a, others, others)) : 0;
    return {static_cast<Index>(vertices), a.rows().global - uncovered, missed <= 0.02 * vertices, missed == HUGE_VAL};
}

RealCsr without_null_columns(const RealCsr& a, const RealCsr& gradient) {
    const Workers& workers = a.workers;
    const Buffer<Energies> energies = energies_of(a, gradient);
    Buffer<Index> marks = workers.allocate<Index>(energies.size() + 1);
    workers.device().run(energies.size(), MarkNotNull{energies.data(), marks.data()});
    const Selection kept = Selection::of(workers, std::move(marks));
    const Buffer<LocalIndex> names = gradient.exchange().extended(kept.numbers.data());
    return make_rows<double>(workers, gradient.row_partition, kept.partition,
                             RenamedRows{gradient.view(), names.data()});
}

#define INSTANTIATE(T) template RealCsr given_gradient(const DistributedCsr<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::maxwell
