#include "precond/maxwell/recovery.hpp"

#include "linalg/distributed/make_rows.hpp"
#include "precond/interruption.hpp"
#include "precond/maxwell/gradient.hpp"
#include "precond/maxwell/recovery_kernels.hpp"
#include "precond/maxwell/stars.hpp"

namespace krylith::maxwell {
namespace {

/// The factors that make all stars of a connected part sum to zero, as the columns of a gradient do.
Buffer<Factor> factors_of(const Stars& stars) {
    const Workers& workers = stars.matrix.workers;
    Device& device = workers.device();
    const RowRange own = stars.matrix.rows();
    const RowPartition& partition = stars.matrix.row_partition;
    const Buffer<Holders> holders = stars.matrix.exchange().extended(stars.holders.data());
    const RealCsr links =
        make_rows<double>(workers, partition, partition, LinkRows{stars.matrix.view(), holders.data(), own.first});
    GhostExchange exchange = links.exchange();
    Buffer<Factor> factors = workers.allocate<Factor>(own.count + std::ssize(links.columns.halo.ghost_columns));
    Buffer<Factor> other = workers.allocate<Factor>(factors.size());
    device.run(own.count, StartFactors{stars.qualities.data(), own.first, factors.data()});
    const auto repeat = [&]<class Step>(int count) {
        for (int i = 0; i < count; ++i) {
            exchange.refresh(factors.data());
            device.run(own.count, Step{links.view(), factors.data(), other.data()});
            std::swap(factors, other);
        }
    };
    do {
        Interruption::check(workers.ranks());
        repeat.operator()<SpreadFactors>(16);
    } while (workers.reduce(own.count, CountChanges{other.data(), factors.data()}) > 0);
    repeat.operator()<SmoothFactors>(16);
    return factors;
}

/// Whether the unknowns are integrals along the edges, so that the gradient's entries are exactly ±1.
bool are_even(const Stars& stars, const double* units) {
    const RealCsr& matrix = stars.matrix;
    const Buffer<double> all =
        matrix.workers.ranks().any(units != nullptr) ? matrix.exchange().extended(units) : Buffer<double>{};
    const auto counts =
        matrix.workers.reduce(matrix.rows().count, CountEvenStars{matrix.view(), stars.qualities.data(), all.data()});
    return counts.even > 9 * counts.uneven;
}

}  // namespace

RealCsr recover_gradient(const RealCsr& a, const double* units) {
    Device& device = a.workers.device();
    const Device::Phase phase(device, "recovery");
    const Stars stars = find_stars(a);
    const Device::Phase orienting(device, "orientation");
    RealCsr gradient =
        make_rows<double>(a.workers, a.row_partition, stars.matrix.row_partition, HolderRows{stars.holders.data()});
    const Buffer<Factor> factors = gradient.exchange().extended(factors_of(stars).data());
    device.run(a.rows().count, BalanceEdges{gradient.view(), factors.data(), are_even(stars, units), units});
    return in_order_of_edges(gradient);
}

}  // namespace krylith::maxwell
