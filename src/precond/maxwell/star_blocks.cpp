#include "precond/maxwell/star_blocks.hpp"

#include "linalg/csr/csr_algebra.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "precond/maxwell/star_blocks_kernels.hpp"

namespace krylith::maxwell {

LocalCsr<double> star_inverses(const RealCsr& a, const RealCsr& gradient) {
    const Workers& workers = a.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "star blocks");
    const Index vertices = gradient.columns.range.count + std::ssize(gradient.columns.halo.ghost_columns);
    const Buffer<double> diagonal = a.diagonal();
    LocalCsr<double> stars;
    Buffer<Index> offsets;
    Buffer<double> values;
    workers.ranks().agree([&] {
        stars = transpose(device, gradient.local, 0, vertices, false);
        offsets = Buffer<Index>(device, vertices + 1);
        device.run(vertices, SizeStarBlocks{{stars.view(), offsets.data(), nullptr}});
        values = Buffer<double>(device, device.scan(offsets.data(), vertices));
    });
    const StarBlocks blocks{stars.view(), offsets.data(), values.data()};
    device.run(Warp::elements(device, vertices), InvertStarBlocks{a.view(), diagonal.data(), blocks});
    return make_rows_like<double>(a, StarInverseRows{gradient.view(), diagonal.data(), blocks}).local;
}

}  // namespace krylith::maxwell
