#include "io/block_cyclic.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/file.hpp"
#include "io/input.hpp"
#include "io/limits.hpp"
#include "io/transpose.hpp"
#include "linalg/dense/panels.hpp"
#include "linalg/dense/redistribute.hpp"

namespace krylith::io {
namespace {

/// `count` runs of `length` indices, `step` apart.
struct Runs {
    hsize_t first;
    hsize_t step;
    hsize_t count;
    hsize_t length;
};

/// The global indices of a span of local ones, which lies within a block or starts at the edge of one.
std::vector<Runs> runs_of(const Axis& axis, int part, Span local) {
    const auto run = [&](Index first, Index count, Index length) {
        const Index step = count == 1 ? length : axis.block * axis.parts();
        return Runs{hsize_t(axis.global(part, first)), hsize_t(step), hsize_t(count), hsize_t(length)};
    };
    if (axis.parts() == 1) return {run(local.first, 1, local.size())};
    std::vector<Runs> runs;
    const Index whole = local.size() / axis.block;
    const Index rest = local.size() % axis.block;
    if (whole > 0) runs.push_back(run(local.first, whole, axis.block));
    if (rest > 0) runs.push_back(run(local.end - rest, 1, rest));
    return runs;
}

/// This rank's rows in strips that are read at once.
class Strips {
public:
    Strips(const Layout& layout, int rank) : layout_(layout), place_(layout.places()[rank]) {
        constexpr Index strip_values = 1 << 21;
        const Index rows = layout.rows.count(place_.row);
        columns_ = layout.columns.count(place_.column);
        if (rows * columns_ > 0) spans_ = cut_into_panels(rows, layout.rows.block, ceil_divide(strip_values, columns_));
    }

    [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }
    [[nodiscard]] Index most_values() const { return spans_.empty() ? 0 : spans_[0].size() * columns_; }
    [[nodiscard]] Place place() const { return place_; }

    [[nodiscard]] hdf5::Handle select(const hdf5::Dataset& dataset, Span span) const {
        hdf5::Handle space = dataset.select_nothing();
        H5S_seloper_t how = H5S_SELECT_SET;
        for (const Runs& down : runs_of(layout_.rows, place_.row, span)) {
            for (const Runs& across : runs_of(layout_.columns, place_.column, {0, columns_})) {
                hdf5::check_read(H5Sselect_hyperslab(space.id(), std::exchange(how, H5S_SELECT_OR),
                                                     std::array{down.first, across.first}.data(),
                                                     std::array{down.step, across.step}.data(),
                                                     std::array{down.count, across.count}.data(),
                                                     std::array{down.length, across.length}.data()),
                                 dataset.name());
            }
        }
        return space;
    }

private:
    const Layout& layout_;
    Place place_;
    Index columns_ = 0;
    std::vector<Span> spans_;
};

template <class T>
void read_blocks(const StoredMatrix& stored, const DistributedView<T>& matrix, int rank) {
    const hdf5::Handle file = hdf5::open_for_reading(stored.location.file);
    const hdf5::Dataset dataset(file, stored.location.path, stored.location.name());
    const Strips strips(matrix.layout, rank);
    const Index columns = matrix.local.columns;
    HostArray<T> values(strips.most_values());
    for (const Span span : strips.spans()) {
        dataset.read(strips.select(dataset, span), values.data());
        const auto end = values.begin() + span.size() * columns;
        if (const auto bad = std::find_if_not(values.begin(), end, [](T x) { return is_finite(x); }); bad != end) {
            const Index position = bad - values.begin();
            refuse("{}[{}, {}] is {}, but every value must be finite", dataset.name(),
                   matrix.layout.rows.global(strips.place().row, span.first + position / columns),
                   matrix.layout.columns.global(strips.place().column, position % columns),
                   std::isfinite(real(*bad)) ? imaginary(*bad) : real(*bad));
        }
        transpose(values.data(), columns, &matrix.local(span.first, 0), matrix.local.stride, span.size(), columns);
    }
}

/// Consecutive whole rows for each rank.
Layout in_slabs(Index rows, Index columns, int ranks) {
    return {Axis::strided(rows, ceil_divide<Index>(rows, ranks), ranks, 1), Axis::strided(columns, columns, 1, 0)};
}

/// Rows that lie within a block or start at the edge of one, as a matrix of their own.
template <class T>
DistributedView<T> band_of(const DistributedView<T>& matrix, Span span, int rank) {
    const Axis& rows = matrix.layout.rows;
    const int part = matrix.layout.places()[rank].row;
    Axis band{span.size(), rows.block, rows.offsets};
    std::rotate(band.offsets.begin(), band.offsets.begin() + rows.part_of(span.first), band.offsets.end());
    return {{std::move(band), matrix.layout.columns},
            matrix.local.row_range(rows.count_before(part, span.first), rows.count_before(part, span.end))};
}

}  // namespace

template <Scalar T>
DistributedMatrix<T> read_block_cyclic(const Context& host, const StoredMatrix& matrix, const Layout& layout) {
    const Communicator& ranks = host.ranks();
    if (matrix.complex && !is_complex<T>) refuse("{} is complex, but real numbers are needed", matrix.location.name());
    ranks.agree([&] {
        require_memory(
            static_cast<double>(layout.rows.count(0)) * static_cast<double>(layout.columns.count(0)) * sizeof(T),
            matrix);
    });
    DistributedMatrix<T> result(host, layout);
    if (matrix.format == Format::native && !matrix.sparse && matrix.dimensions == 2 && !matrix.stored_as_row) {
        ranks.agree([&] { read_blocks(matrix, result.view(), ranks.rank()); });
        return result;
    }
    const Layout slabs = in_slabs(matrix.rows, matrix.columns, ranks.size());
    const Index first = std::min(matrix.rows, slabs.rows.global(ranks.rank(), 0));
    DenseBlock<T> slab = read_rows<T>(ranks, matrix, first, slabs.rows.count(ranks.rank()));
    redistribute<T>(host, *Stream::make(host.device(), Stream::Kind::main),
                    {slabs, MatrixView<T>::packed(slab.values.data(), slab.rows, slab.columns)}, result.view());
    return result;
}

template <Scalar T>
DenseBlock<T> whole_rows(const Context& host, const DistributedView<T>& matrix) {
    const Communicator& ranks = host.ranks();
    const Index rows = matrix.layout.rows.length;
    const Layout slabs = in_slabs(rows, matrix.layout.columns.length, ranks.size());
    DenseBlock<T> slab{rows,
                       std::min(rows, slabs.rows.global(ranks.rank(), 0)),
                       slabs.rows.count(ranks.rank()),
                       slabs.columns.length,
                       {}};
    ranks.agree([&] { slab.values.resize(slab.rows * slab.columns); });
    redistribute<T>(host, *Stream::make(host.device(), Stream::Kind::main), matrix,
                    {slabs, MatrixView<T>::packed(slab.values.data(), slab.rows, slab.columns)});
    return slab;
}

template <Scalar T>
void write_block_cyclic(const Context& host, OutputFile& file, const std::string& name,
                        const DistributedView<T>& matrix, Index slab_values) {
    const Communicator& ranks = host.ranks();
    const Axis& rows = matrix.layout.rows;
    const Index columns = matrix.layout.columns.length;
    const Index offset = file.create<T>(name, {rows.length, columns});
    if (rows.length == 0 || columns == 0) return;
    if (ranks.size() == 1)
        return file.fill<T>(offset, 0, {matrix.local.data, rows.length, columns, matrix.local.stride});

    const Index slab_rows = std::min(ceil_divide(slab_values, columns), ceil_divide<Index>(rows.length, ranks.size()));
    const auto stream = Stream::make(host.device(), Stream::Kind::main);
    HostArray<T> values;
    ranks.agree([&] { values.resize(slab_rows * columns); });
    for (const Span span : cut_into_panels(rows.length, rows.block, slab_rows * ranks.size())) {
        const Layout slabs = in_slabs(span.size(), columns, ranks.size());
        const Index count = slabs.rows.count(ranks.rank());
        redistribute<T>(host, *stream, band_of(matrix, span, ranks.rank()),
                        {slabs, MatrixView<T>::packed(values.data(), count, columns)});
        file.fill(offset, span.first + slabs.rows.global(ranks.rank(), 0),
                  MatrixView<const T>::packed(values.data(), count, columns));
    }
}

#define INSTANTIATE(T)                                                                                   \
    template DistributedMatrix<T> read_block_cyclic(const Context&, const StoredMatrix&, const Layout&); \
    template DenseBlock<T> whole_rows(const Context&, const DistributedView<T>&);                        \
    template void write_block_cyclic(const Context&, OutputFile&, const std::string&, const DistributedView<T>&, Index);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
