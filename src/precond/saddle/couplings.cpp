#include "precond/saddle/couplings.hpp"

#include "precond/saddle/coupling_kernels.hpp"

namespace krylith::saddle {

template <class T>
Buffer<T> mirror_images(const DistributedCsr<T>& a, const DistributedCsr<T>& b) {
    const DistributedCsr<T> adjoint = transposed(b, /*conjugates=*/true);
    const Buffer<LocalIndex> of_a = a.column_numbers();
    const Buffer<LocalIndex> of_adjoint = adjoint.column_numbers();
    Buffer<T> images = a.workers.template allocate<T>(a.local.values.size());
    a.workers.device().run(a.rows().count, AlignEntries<T>{a.view(), of_a.data(), adjoint.view(), of_adjoint.data(),
                                                           a.columns.range.count, images.data()});
    return images;
}

template <class T>
bool part_by_couplings(const DistributedCsr<T>& a, Buffer<Role>& roles) {
    constexpr int mending_sweeps = 4;
    constexpr int most_sweeps = 100;
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "couplings");
    const Index rows = a.rows().count;
    const CsrView<T> view = a.view();
    GhostExchange exchange = a.exchange();
    const Buffer<T> diagonal = exchange.extended(a.diagonal().data());
    const Buffer<Role> all_roles = exchange.extended(roles.data());
    const Buffer<double> products = workers.allocate<double>(a.local.values.size());
    const Buffer<double> crossing = workers.allocate<double>(diagonal.size());
    Buffer<double> votes = workers.allocate<double>(diagonal.size());
    const Buffer<T> mirrors = mirror_images(a, a);
    const auto found = workers.reduce(rows, WeighCouplings<T>{view, mirrors.data(), diagonal.data(), all_roles.data(),
                                                              products.data(), crossing.data(), votes.data()});

    Buffer<double> next = workers.allocate<double>(diagonal.size());
    if (is_share_of_pressures(found.laplacians / found.rows)) {
        for (int sweep = 0; sweep < mending_sweeps; ++sweep, std::swap(votes, next)) {
            exchange.refresh(votes.data());
            device.run(rows, JoinLaplacian<T>{view, mirrors.data(), diagonal.data(), products.data(), votes.data(),
                                              next.data()});
        }
    } else {
        if (!(2 * found.crossing > found.rows)) return false;
        exchange.refresh(crossing.data());
        const Buffer<LocalIndex> numbers = a.column_numbers();
        device.run(rows, VoteByCrossing<T>{view.offsets, view.columns, products.data(), crossing.data(),
                                           diagonal.data(), numbers.data(), votes.data()});
        for (int sweep = 0;; ++sweep, std::swap(votes, next)) {
            exchange.refresh(votes.data());
            const auto now = workers.reduce(
                rows, ShareVotes{view.offsets, view.columns, products.data(), votes.data(), next.data()});
            const bool agreed = now.dissenting < 0.3 * found.rows && now.constraints <= 0.55 * found.rows;
            if (sweep < mending_sweeps || (now.dissenting > 0 && sweep < (agreed ? most_sweeps : 10))) continue;
            if (!agreed || now.constraints == 0) return false;
            break;
        }
    }
    device.run(rows, RolesByVotes{votes.data(), roles.data()});
    return true;
}

#define INSTANTIATE(T)                                                                    \
    template Buffer<T> mirror_images(const DistributedCsr<T>&, const DistributedCsr<T>&); \
    template bool part_by_couplings(const DistributedCsr<T>&, Buffer<Role>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
