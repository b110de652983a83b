#include "api/given_matrix.hpp"

#include "api/block_cyclic.hpp"
#include "api/transposition.hpp"
#include "core/stopwatch.hpp"
#include "linalg/csr/transposed_rows.hpp"
#include "linalg/dense/dense_matrix.hpp"
#include "linalg/dense/redistribute.hpp"

namespace krylith {
namespace {

/// Of a matrix that the caller has given, in either kind of memory.
template <class T>
io::Digest digest_of(const Context& context, Stream& stream, DistributedView<T> matrix) {
    HostArray<T> staged;
    context.ranks().agree([&] {
        const MatrixView<T> given = matrix.local;
        if (given.size() == 0 || !gpu_holding(given.data)) return;
        staged.resize(given.size());
        matrix.local = {staged.data(), given.rows, given.columns, given.rows};
        stream.download(matrix.local, given);
        context.device().wait();
    });
    return io::digest(context.ranks(), matrix);
}

}  // namespace

std::optional<std::vector<int>> take_owners(const Session& session, std::span<const int> owners, Index rows) {
    const Communicator& ranks = session.ranks();
    if (!ranks.any(!owners.empty())) return {};
    const Argument array{"the owners", owners};
    session.admit({array});
    std::vector<int> taken;
    ranks.agree([&] {
        if (std::ssize(owners) != rows) {
            refuse("rank {} has {} rows, but gave {} owners", ranks.rank(), rows, owners.size());
        }
        if (!array.gpu()) return taken.assign(owners.begin(), owners.end());
        taken.resize(rows);
        session.context().device().download(taken.data(), owners.data(), owners.size_bytes());
    });
    return taken;
}

void tell_copied(const Context& context, const std::function<void()>& copied) {
    call_back(context, "the callback `copied`", [&] {
        if (copied) copied();
        return false;
    });
}

template <class T>
io::Digest digest_for_checkpoint(const Session& session, const DeviceCsr<T>& rows) {
    if (session.settings().checkpoint.empty()) return 0;
    CsrBlock<T> block;
    block.first_row = session.ranks().sum_before(rows.offsets.size() - 1);
    const auto download = [&](auto& to, const auto& from) {
        to.resize(from.size());
        session.context().device().download(to.data(), from.data(), from.bytes());
    };
    session.ranks().agree([&] {
        download(block.offsets, rows.offsets);
        download(block.columns, rows.columns);
        download(block.values, rows.values);
    });
    return io::digest(session.ranks(), block);
}

template <class T, class I>
GivenMatrix<InnerScalar<T>> take_matrix(Session& session, const CsrRows<T, I>& rows, std::span<const int> owners,
                                        const std::function<void()>& vacate) {
    using S = InnerScalar<T>;
    session.move_to_gpu_of({{"the offsets", rows.offsets}, {"the columns", rows.columns}, {"the values", rows.values}},
                           vacate);
    const Stopwatch watch;
    TakenCsr<S> taken = take_rows(session, rows);
    const Settings& settings = session.settings();
    const int inner_block_size = settings.spec.number<int>("inner.block-size").value_or(0);
    const RowLayout layout{settings.partition, settings.block_size.value_or(inner_block_size),
                           take_owners(session, owners, std::ssize(rows.offsets) - 1)};
    tell_copied(session.context(), rows.copied);
    const double seconds = session.ranks().max(watch.seconds());
    const io::Digest digest = digest_for_checkpoint(session, taken.csr);
    DeviceCsr<S> csr = transposed_rows(session.context(), std::move(taken.csr), transposition_of(session));
    return {System<S>::from_rows(session.context(), std::move(csr), layout), taken.pattern, seconds, digest};
}

template <class T>
GivenMatrix<InnerScalar<T>> take_matrix(Session& session, const DenseBlocks<T>& matrix,
                                        const std::function<void()>& vacate) {
    using S = InnerScalar<T>;
    const Index n = matrix.blocks.rows;
    check_grid(session.ranks(), matrix.grid);
    session.ranks().require_same(global_facts(matrix.blocks), "another descriptor");
    if (n < 1 || n != matrix.blocks.columns)
        refuse("the matrix has {} rows and {} columns, but must be square and not empty", n, matrix.blocks.columns);
    DistributedView<S> given;
    session.ranks().agree([&] {
        given = view_of<S>(matrix.blocks, "the matrix", matrix.grid, session.ranks().rank());
        if (matrix.vector_rows < 0 || matrix.vector_rows > n)
            refuse("rank {} has {} rows of b and x, but the matrix has {}", session.ranks().rank(), matrix.vector_rows,
                   n);
    });
    const RowRange range{session.ranks().sum_before(matrix.vector_rows), matrix.vector_rows,
                         session.ranks().sum(matrix.vector_rows)};
    if (range.global != n) refuse("the ranks have {} rows of b and x together, but the matrix has {}", range.global, n);
    const Argument blocks = as_argument("the matrix", given);
    session.move_to_gpu_of({blocks}, vacate);
    session.admit({blocks});

    const Context& context = session.context();
    const Stopwatch watch;
    const auto stream = Stream::make(context.device(), Stream::Kind::main);
    DistributedMatrix<S> entries = copy_to_device(context, *stream, given, transposition_of(session));
    context.device().wait();
    const io::Digest digest = session.settings().checkpoint.empty() ? 0 : digest_of(context, *stream, given);
    tell_copied(context, matrix.copied);
    if (const Layout best = DenseMatrix<S>::layout_for(context, n); best != entries.layout()) {
        DistributedMatrix<S> moved(context, best);
        redistribute(context, *stream, entries.view(), moved.view());
        context.device().wait();
        entries = std::move(moved);
    }
    System<S> system(std::make_unique<DenseMatrix<S>>(context, std::move(entries), range));
    return {std::move(system), {}, context.ranks().max(watch.seconds()), digest};
}

DenseLayout dense_layout_for(const Session& session, Index rows) {
    const GpuScope scope(session.gpu());
    const Layout layout = DenseMatrix<double>::layout_for(session.context(), rows);
    return {{layout.rows.parts(), layout.columns.parts()}, layout.rows.block};
}

io::StoredMatrix as_stored(const Session& session, const SystemSize& size, bool complex) {
    session.ranks().require_same(fmt::format("{} {} {}", size.rows, size.nonzeros.value_or(-1), size.right_hand_sides),
                                 "another size");
    if (std::min({size.rows, size.nonzeros.value_or(0), size.right_hand_sides}) < 0)
        refuse("{} has a negative size", size.name);
    return {.location = {},
            .sparse = size.nonzeros.has_value(),
            .complex = complex,
            .rows = size.rows,
            .columns = size.rows,
            .entries = size.nonzeros.value_or(0)};
}

template <class T>
GivenMatrix<InnerScalar<T>> take_matrix(Session& session, LinearOperator<T> matrix,
                                        const std::function<void()>& vacate) {
    using S = InnerScalar<T>;
    const Argument diagonal{"the diagonal", matrix.diagonal};
    session.move_to_gpu_of({diagonal}, vacate);
    session.admit({diagonal});
    matrix = transposed_operator(session.context(), std::move(matrix), transposition_of(session));
    return {System<S>(std::make_unique<CallbackMatrix<S>>(session.context(), std::move(matrix), "the operator"))};
}

#define INSTANTIATE_ROWS(T, I)                                                                              \
    template GivenMatrix<T> take_matrix(Session&, const CsrRows<PublicScalar<T>, I>&, std::span<const int>, \
                                        const std::function<void()>&);
#define INSTANTIATE(T)                                                                                                \
    INSTANTIATE_ROWS(T, Index)                                                                                        \
    INSTANTIATE_ROWS(T, LocalIndex)                                                                                   \
    template io::Digest digest_for_checkpoint(const Session&, const DeviceCsr<T>&);                                   \
    template GivenMatrix<T> take_matrix(Session&, const DenseBlocks<PublicScalar<T>>&, const std::function<void()>&); \
    template GivenMatrix<T> take_matrix(Session&, LinearOperator<PublicScalar<T>>, const std::function<void()>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
