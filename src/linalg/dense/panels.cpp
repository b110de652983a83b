#include "linalg/dense/panels.hpp"

#include "linalg/dense/copy_kernels.hpp"

namespace krylith {

std::vector<Span> cut_into_panels(Index length, Index block, Index width) {
    const Index stretch = std::max(block, width / block * block);
    const Index step = ceil_divide(stretch, ceil_divide(stretch, width));
    std::vector<Span> panels;
    for (Index start = 0; start < length; start += stretch) {
        const Index end = std::min(length, start + stretch);
        for (Index first = start; first < end; first += step) panels.push_back({first, std::min(end, first + step)});
    }
    if (panels.empty()) panels.push_back({0, 0});
    return panels;
}

template <Scalar T>
Panels<T>::Panels(Group& group, Stream& stream, const Description& description)
    : group_(group),
      stream_(stream),
      matrix_(description),
      deal_(Axis::strided(description.length, description.block, group.size(), 1)),
      in_place_(group.size() == 1 && !description.buffered) {
    if (in_place_) return;
    Device& device = stream.device();
    buffers_[0] = Buffer<T>(device, matrix_.breadth * matrix_.widest);
    if (matrix_.widest < matrix_.length) buffers_[1] = Buffer<T>(device, matrix_.breadth * matrix_.widest);
    if (group.size() == 1 || matrix_.widest <= deal_.block) return;
    piece_ = Buffer<T>(device, matrix_.breadth * ceil_divide(matrix_.widest, deal_.block * group.size()) * deal_.block);
    for (int member = 0; member < group.size(); ++member) positions_.emplace_back(device, deal_.indices(member));
}

template <Scalar T>
MatrixView<T> Panels<T>::cut(MatrixView<T> matrix, Span span) const {
    return matrix_.of_rows ? matrix.part(span.first, 0, span.size(), matrix_.breadth)
                           : matrix.part(0, span.first, matrix_.breadth, span.size());
}

template <Scalar T>
MatrixView<T> Panels<T>::packed(T* memory, Index width) const {
    return matrix_.of_rows ? MatrixView<T>::packed(memory, width, matrix_.breadth)
                           : MatrixView<T>::packed(memory, matrix_.breadth, width);
}

template <Scalar T>
MatrixView<T> Panels<T>::panel(Span span, Index turn) const {
    return in_place_ ? cut(matrix_.own, span) : packed(buffers_[turn % 2].data(), span.size());
}

template <Scalar T>
auto Panels<T>::pieces(Span span) const -> std::vector<Piece> {
    std::vector<Piece> all;
    for (int member = 0; member < group_.size() && !in_place_; ++member) {
        const Span local{deal_.count_before(member, span.first), deal_.count_before(member, span.end)};
        if (local.size() > 0) all.push_back({member, local});
    }
    return all;
}

template <Scalar T>
template <class Kernel>
Kernel Panels<T>::placed(Kernel kernel, const Piece& piece, Span span) const {
    (matrix_.of_rows ? kernel.rows : kernel.columns) =
        Chosen{positions_[piece.owner].data() + piece.local.first, span.first};
    return kernel;
}

template <Scalar T>
void Panels<T>::gather(Span span, Index turn, bool in_background) {
    const MatrixView<T> whole = panel(span, turn);
    const std::vector<Piece> all = pieces(span);
    for (const Piece& piece : all) {
        const MatrixView<T> message = all.size() == 1 ? whole : packed(piece_.data(), piece.local.size());
        if (piece.owner == group_.member()) {
            const MatrixView<T> own = cut(matrix_.own, piece.local);
            in_background ? stream_.copy_in_background(message, own) : stream_.copy(message, own);
        }
        group_.broadcast(stream_, message, piece.owner);
        if (all.size() == 1) break;
        stream_.for_each(message.rows, message.columns, placed(ScatterEntries<T>{whole, message, {}, {}}, piece, span));
    }
}

template <Scalar T>
void Panels<T>::sum(Span span, Index turn, T keep) {
    const MatrixView<T> whole = panel(span, turn);
    const std::vector<Piece> all = pieces(span);
    for (const Piece& piece : all) {
        const MatrixView<T> message = all.size() == 1 ? whole : packed(piece_.data(), piece.local.size());
        if (all.size() > 1) {
            stream_.for_each(message.rows, message.columns,
                             placed(GatherEntries<T>{message, whole, {}, {}}, piece, span));
        }
        group_.sum_to(stream_, message, piece.owner);
        if (piece.owner != group_.member()) continue;
        stream_.for_each(message.rows, message.columns,
                         ScatterEntries<T>{cut(matrix_.own, piece.local), message, {}, {}, keep});
    }
}

#define INSTANTIATE(T) template class Panels<T>;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith
